import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { crlf, pems } from "../support/pki.ts";
import { folderOf, whole } from "./folder.ts";
import { base64, current, issuing, leafFor, pfxOf, root } from "./messy.ts";

const [shop, renewal, blog] = [leafFor("shop", 10), leafFor("shop", 1), leafFor("blog", 10)];
const dotenv = (leaf, password = "x") => `DB_PASSWORD=${password}\nTLS="${whole(leaf)}"\n`;
const openssl = (input, ...args) => execFileSync("openssl", args, { input, encoding: "utf8" });

describe("material among other text", () => {
  test.each([
    ["a .env file", dotenv(shop)],
    ["a .env file with escaped line breaks", `TLS=${JSON.stringify(whole(shop))}\n`],
    ["a .env file in base64", base64(dotenv(shop))],
    ["a .env file in UTF-16", Buffer.from(`\ufeff${dotenv(shop)}`, "utf16le")],
    ["a .env file in a field", JSON.stringify({ env: dotenv(shop) })],
    ["an OpenVPN file", `remote vpn 1194\n<cert>\n${pems(shop, issuing)}</cert>\n<key>\n${shop.keyPem}</key>\n`],
    ["a password on the first line", `hunter2\n${whole(shop)}`],
    ["a password in a sentence", `The password is hunter2\n${whole(shop)}`],
    ["a setting at the end", `${whole(shop)}port: 443\n`],
  ])("is not adopted from %s", async (_what, value) => {
    const store = folderOf({ odd: value, blog: whole(blog) });
    expect((await store.rows()).odd.layout).toContain("among other text");
    const { text, syncs } = await store.init();
    expect(syncs.map(({ name }) => name)).toEqual(["blog"]);
    expect(text).toMatch(/# {3}store:odd\n#.*among other text/);
  });

  test.each([
    ["PEM", base64(whole(shop))],
    ["a PFX", base64(pfxOf(current.binary))],
  ])("is not adopted from a .env file with %s in base64", async (_what, value) => {
    const { syncs } = await folderOf({ odd: `DB_PASSWORD=x\nTLS=${value}\n`, blog: whole(blog) }).init();
    expect(syncs.map(({ name }) => name)).toEqual(["blog"]);
  });

  test("is not written over when a job adds it later", async () => {
    const store = folderOf({ shop: crlf(whole(shop)) });
    await store.init();
    for (const value of [dotenv(shop), dotenv(renewal)]) {
      store.put({ shop: value });
      expect((await store.run("sync")).events("refused")).toMatchObject([{ code: "would_lose_material" }]);
      expect(`${store.read("shop")}`).toBe(value);
    }
  });
});

test.each([
  ["bag attributes", openssl(pfxOf(current.binary), "pkcs12", "-nodes", "-passin", "pass:")],
  ["a dump", openssl(shop.pem, "x509", "-text", "-subject", "-issuer", "-dates", "-fingerprint") + issuing.pem],
  ["a key's dump", pems(current.binary, issuing) + openssl(current.binary.keyPem, "pkey", "-text")],
  ["comments", crlf(`\ufeff# Renewed by hand\n${whole(shop)}\n# end`)],
  ["a job's remarks", `Exported by the nightly job at 02:30.\nYour order #1234:\n${whole(shop)}`],
  ["underlined titles", `Estate\n======\n${root.pem}\nIssuing\n=======\n${issuing.pem}`],
  ["plain titles", `shop.example.test\n${shop.pem}Intermediate certificate:\n${issuing.pem}`],
])("PEM with %s is adopted", async (_what, value) => {
  expect((await folderOf({ shop: value }).init()).syncs).toHaveLength(1);
});
