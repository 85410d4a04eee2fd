// OpenSSL reads the golden files, and finds in them what the golden PEM files hold.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { pathOf } from "../fixtures/formats/cases.ts";
import { peer } from "./support/programs.ts";

const blocksIn = (text) => text.match(/-----BEGIN[^-]+-----[^-]+-----END[^-]+-----\n/g)?.join("");
const golden = (name) => pathOf(`../golden/${name}`);

test.each([
  ["site.der", ["x509", "-inform", "der"], "rsa/certificate"],
  ["site.p7b", ["pkcs7", "-inform", "der", "-print_certs"], "rsa/fullchain"],
  ["ca.p7b", ["pkcs7", "-inform", "der", "-print_certs"], "bundle/bundle"],
  ["ca.p12", ["pkcs12", "-passin", "pass:changeit"], "bundle/bundle"],
  ["ca-empty.p12", ["pkcs12", "-passin", "pass:"], "bundle/bundle"],
  ["alias.pfx", ["pkcs12", "-passin", "pass:changeit", "-noenc"], "rsa/combined"],
  ["encrypted.key", ["pkey", "-passin", "pass:clé-секрет-🔑"], "rsa/private_key"],
])("OpenSSL reads %s", async (file, args, expected) => {
  const { stdout, stderr } = await peer("openssl", [...args, "-in", pathOf(file)]);
  expect(blocksIn(stdout), stderr).toBe(readFileSync(golden(expected), "utf8"));
});

test("OpenSSL writes the same PKCS#7", async () => {
  const { bytes } = await peer("openssl", [
    "crl2pkcs7",
    "-nocrl",
    "-certfile",
    golden("rsa/fullchain"),
    "-outform",
    "der",
  ]);
  expect(bytes.toString("base64")).toBe(readFileSync(pathOf("site.p7b"), "base64"));
});

test("OpenSSL verifies the leaf under the root", async () => {
  const args = ["verify", "-no_check_time", "-trusted", pathOf("root.pem"), "-untrusted", golden("rsa/chain")];
  expect((await peer("openssl", [...args, golden("rsa/certificate")])).stdout).toMatch(/: OK\n$/);
});
