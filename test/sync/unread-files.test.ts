// Sources with a file that cannot be read, and a stored value that no client accepts.
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { MIB } from "../../src/model/limits.ts";
import { zip } from "../decode/support.ts";
import { jsonFormat, pems } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const leaf = site(100);
const quoted = (text) => text.match(/.{1,64}/g).map((piece) => `"${piece}"`);
const keyDer = Buffer.from(leaf.keyPem.replace(/-----.*/g, ""), "base64");

test.each([
  ["a list of base64", `key = join("", [\n${quoted(keyDer.toString("base64")).join(",\n")}\n])\n`],
  ["a sum of base64", `key = ${quoted(keyDer.toString("base64")).join(" +\n")}\n`],
  ["a sum of hex", `key = ${quoted(keyDer.toString("hex")).join(" +\n")}\n`],
  ["a sum of base64 of PEM", `key = ${quoted(btoa(leaf.keyPem)).join(" +\n")}\n`],
])("a key that is split into %s is not left out in silence", async (_, text) => {
  const shop = project().drop({ "site.pem": pems(leaf, issuing), "key.tfvars": text });
  expect(await shop.refuses("unsupported")).toContain("key.tfvars");
  const { events } = await shop.configure({ to: [{ secret: "store:shop", format: "fullchain" }] }).sync();
  expect(events("written")).toHaveLength(1);
  expect(events("warning")).toMatchObject([{ code: "material_skipped", msg: expect.stringContaining("key.tfvars") }]);
});

test("an example that an ellipsis marks as shortened gives no warning", async () => {
  const readme = `Set KEY=${keyDer.toString("base64").slice(0, 40)}... and deploy.\n`;
  const { events } = await project()
    .drop({ "site.pem": combined(leaf), README: readme })
    .sync();
  expect(events("warning")).toEqual([]);
});

test.each([
  ["log.gz", 20, gzipSync],
  ["log.gz", 100, gzipSync],
  ["log.zip", 20, (log) => zip({ log })],
])("%s that unpacks to %i MiB is refused with the fix", async (name, size, pack) => {
  const shop = project().drop({ "site.pem": combined(leaf), [name]: pack(Buffer.alloc(size * MIB, "log\n")) });
  expect(await shop.refuses("too_large")).toMatch(/unpack.*`exclude`/);
});

test("a stored precertificate gives way to an older certificate", async () => {
  const stored = jsonFormat(site(1, { precertificate: true }), issuing);
  const shop = project({}, { "store/shop": stored }).drop(combined(leaf));
  await shop.writes();
  expect(shop.read("store/shop")).toBe(jsonFormat(leaf, issuing));
});
