import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { GOLDEN, ISSUER, KEY, LEAF, pathOf } from "../fixtures/pfx/cases.ts";
import { certcanon, MAIN, scratch } from "../support/cli.ts";
import { peer } from "./support/programs.ts";

const blocksIn = (text) => text.replaceAll("\r", "").match(/-----BEGIN[^-]+-----[^-]+-----END[^-]+-----\n/g);
const SOURCE = ["leaf.crt", "issuing.crt", "leaf.key"].map(pathOf);

test.each(GOLDEN)("OpenSSL opens $file without -legacy", async ({ file, password }) => {
  const args = ["pkcs12", "-in", pathOf(file), "-passin", "env:PASSWORD", "-noenc"];
  const { status, stdout, stderr } = await peer("openssl", args, { env: { PASSWORD: password } });
  expect(stderr).toBe("");
  expect(status).toBe(0);
  expect(blocksIn(stdout)).toEqual([LEAF, ISSUER, KEY]);
});

// Java 17 takes only ASCII passwords for PKCS#12, whoever wrote the file.
const FOR_JAVA = GOLDEN.filter(({ password }) => !/\P{ASCII}/u.test(password));

test.each(FOR_JAVA)("Java opens $file, and its JKS of that gives the same bytes", async (golden) => {
  const { file, password, encryption } = golden;
  const listed = await peer("keytool", ["-list", "-rfc", "-keystore", pathOf(file), "-storepass", password]);
  expect(listed.stdout).toContain("PrivateKeyEntry");
  expect(blocksIn(listed.stdout)).toEqual([LEAF, ISSUER]);

  const jks = join(scratch(), "site.jks");
  const from = ["-srckeystore", pathOf(file), "-srcstorepass", password, "-srcalias", "1"];
  const to = ["-destkeystore", jks, "-deststoretype", "JKS", "-deststorepass", "changeit", "-destkeypass", "changeit"];
  expect((await peer("keytool", ["-importkeystore", ...from, ...to])).status).toBe(0);
  const options = ["--password-env", "IN", "--pfx-password-env", "OUT", "--encryption", encryption];
  const env = { IN: "changeit", OUT: password };
  const { stdout } = await certcanon(["normalize", "--format", "pfx", ...options, jks], { env });
  expect(stdout).toBe(readFileSync(pathOf(file), "base64"));
});

test.each(GOLDEN)("the newest Node writes the same $file", async ({ file, password, encryption }) => {
  const args = [MAIN, "normalize", "--format", "pfx", "--encryption", encryption, "--pfx-password-env", "OUT"];
  const { stdout } = await peer("node", [...args, ...SOURCE], { env: { OUT: password } });
  expect(stdout).toBe(readFileSync(pathOf(file), "base64"));
});
