import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { canonicalize } from "../../src/canon/canonical.ts";
import { render } from "../../src/formats/render.ts";
import { materialOf } from "../canon/support.ts";
import { GOLDEN, pathOf, SOURCES } from "../fixtures/formats/cases.ts";

test.each(GOLDEN)("$file", async ({ file, kind, format, options }) => {
  const material = await materialOf(...SOURCES[kind].map((path) => readFileSync(path)));
  const canonical = canonicalize(material, { kind, now: Date.UTC(2030, 0, 1) });
  const bytes = render(canonical, format, { ...options, binary: true });
  expect(bytes.toString("base64")).toBe(readFileSync(pathOf(file), "base64"));
});
