// Real Java, given the files that a sync wrote.
import { afterEach, expect, test, vi } from "vitest";
import { pathOf } from "../fixtures/formats/cases.ts";
import { authority, newKey } from "../support/pki.ts";
import { combined, project, root, site } from "../support/project.ts";
import { peer } from "./support/programs.ts";

afterEach(() => vi.unstubAllEnvs());

const password = "env:PASSWORD";
const CHAIN = "CN=www.example.test CN=Example Issuing CA";

async function handshake({ key, keys, trust }, trusted = root) {
  vi.stubEnv("PASSWORD", "changeit");
  const syncs = [
    { to: [{ secret: "store:keys", ...keys }] },
    { name: "ca", kind: "bundle", from: ["drops:ca"], to: [{ secret: "store:trust", ...trust }] },
  ];
  const service = project(syncs, { "drops/ca/ca.pem": authority("Unrelated Root").pem + trusted.pem });
  await service.drop(combined(site(10, { key: newKey(key) }))).writes();

  const properties = [`keyStore=${service.path("store/keys")}`, `trustStore=${service.path("store/trust")}`];
  if (keys.password) properties.push("keyStorePassword=changeit");
  if (trust.password) properties.push("trustStorePassword=changeit");
  return peer("java", [...properties.map((one) => `-Djavax.net.ssl.${one}`), "test/peers/java/Handshake.java"]);
}

const CASES = [
  { key: "rsa", keys: { format: "jks", password }, trust: { format: "truststore", password } },
  { key: "p256", keys: { format: "jks", password, alias: "Tomcat" }, trust: { format: "jks", password } },
  { key: "p256", keys: { format: "pfx", password, alias: "Tomcat" }, trust: { format: "truststore" } },
  { key: "ed25519", keys: { format: "pfx", password, encryption: "aes256" }, trust: { format: "jks" } },
];

test.each(CASES)("mutual TLS with a key of $key in $keys, trusting $trust", async (settings) => {
  const { stdout, stderr } = await handshake(settings);
  expect(stdout, stderr).toBe(`server: ${CHAIN}\nclient: ${CHAIN}\n`);
});

test("the handshake fails when the truststore lacks the root", async () => {
  const { status, stderr } = await handshake(CASES[0], authority("Other Root"));
  expect(stderr).toContain("unable to find valid certification path");
  expect(status).toBe(1);
});

test.each([
  ["site.jks", "changeit", "TOMCAT"],
  ["site-unicode.jks", "clé-секрет-🔑", "clé"],
  ["alias.pfx", "changeit", "tomcat"],
])("keytool signs with the key of %s", async (file, storepass, alias) => {
  const args = ["-certreq", "-keystore", pathOf(file), "-storepass", storepass, "-alias", alias];
  const { stdout } = await peer("keytool", args, { env: { LC_ALL: "C.UTF-8" } });
  expect(stdout).toContain("BEGIN NEW CERTIFICATE REQUEST");
});

test.each([
  ["ca.jks", ["-storepass", "changeit"]],
  ["ca.p12", ["-storepass", "changeit"]],
  ["ca.p12", []],
  ["ca-aes256.p12", ["-storepass", "changeit"]],
  ["ca-empty.p12", ["-storepass", "anything"]],
  ["ca-empty.p12", []],
])("Java trusts every certificate of %s, given %j", async (file, args) => {
  const { stdout } = await peer("keytool", ["-list", "-keystore", pathOf(file), ...args]);
  expect(stdout.match(/trustedCertEntry/g)).toHaveLength(3);
});

test.each(["ca.jks", "ca.p12"])("Java refuses %s with another password", async (file) => {
  const { stdout } = await peer("keytool", ["-list", "-keystore", pathOf(file), "-storepass", "another"]);
  expect(stdout).toMatch(/password was incorrect|Integrity check failed/);
});
