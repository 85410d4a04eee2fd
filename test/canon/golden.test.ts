import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { canonicalize } from "../../src/canon/canonical.ts";
import { render } from "../../src/formats/render.ts";
import { materialOf } from "./support.ts";

const NOW = Date.UTC(2030, 0, 1);
const golden = (path) => readFileSync(`test/fixtures/golden/${path}`);

async function rendered(paths, kind, format, options = {}) {
  const material = await materialOf(...paths.map(golden));
  return render(canonicalize(material, { kind, now: NOW }), format, options).toString();
}

describe.each(["rsa", "ec", "ed25519"])("%s", (algorithm) => {
  const drop = ["site.crt", "site.key", "site.req"].map((name) => `${algorithm}/drop/${name}`);
  const expected = (name) => golden(`${algorithm}/${name}`).toString();

  test.each([
    ["json", "json", {}],
    ["certificate", "certificate", {}],
    ["chain", "chain", {}],
    ["fullchain", "fullchain", {}],
    ["private_key", "private_key", {}],
    ["combined", "combined", {}],
    ["fullchain-with-root", "fullchain", { includeRoot: true }],
    ["private_key-traditional", "private_key", { keyEncoding: "traditional" }],
  ])("%s", async (name, format, options) => {
    expect(await rendered(drop, "certificate", format, options)).toBe(expected(name));
  });

  test("json without a key", async () => {
    expect(await rendered(drop.slice(0, 1), "certificate", "json")).toBe(expected("json-without-key"));
  });

  test("csr", async () => {
    expect(await rendered(drop, "csr", "csr")).toBe(expected("csr"));
  });
});

test("bundle", async () => {
  expect(await rendered(["bundle/drop/ca.crt"], "bundle", "bundle")).toBe(golden("bundle/bundle").toString());
});
