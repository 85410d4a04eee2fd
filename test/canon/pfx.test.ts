import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { expect, test } from "vitest";
import { canonicalize } from "../../src/canon/canonical.ts";
import { writePfx } from "../../src/formats/pkcs12-writer.ts";
import { render } from "../../src/formats/render.ts";
import { fixture, holding, read, summary } from "../decode/support.ts";
import { GOLDEN, ISSUER, KEY, LEAF, pathOf } from "../fixtures/pfx/cases.ts";
import { issue, newKey } from "../support/pki.ts";

const certificates = [LEAF, ISSUER].map((pem) => new X509Certificate(pem).raw);
const pkcs8 = createPrivateKey(KEY).export({ type: "pkcs8", format: "der" });

test.each(GOLDEN)("the bytes of $file never change, and they read back", async ({ file, password, encryption }) => {
  const pfx = writePfx({ certificates, pkcs8, password, encryption });
  expect(pfx.toString("base64")).toBe(readFileSync(pathOf(file), "base64"));
  expect(summary(await read(pfx, password))).toEqual(holding(certificates, [pkcs8]));
});

test.each(["p256", "p521", "ed25519"])("Node's TLS opens one with a %s key", (kind) => {
  const { der, key } = issue("www.example.test", undefined, { key: newKey(kind) });
  const content = { certificates: [der], pkcs8: key.export({ type: "pkcs8", format: "der" }), password: "secret" };
  for (const encryption of ["3des", "aes256"]) {
    const pfx = writePfx({ ...content, encryption });
    expect(createSecureContext({ pfx, passphrase: "secret" }).context.getCertificate()).toEqual(der);
    expect(() => createSecureContext({ pfx, passphrase: "wrong" })).toThrow();
  }
});

test("equal material gives equal bytes, whether it came as PEM, PFX or JKS", async () => {
  const pem = Buffer.concat(["rsa.key", "root.crt", "issuing.crt", "rsa.crt"].map(fixture));
  const outputs = new Set();
  for (const form of [pem, ...["pkcs12/aes.p12", "pkcs12/rc2-40.p12", "keystores/site.jks"].map(fixture)]) {
    const canonical = canonicalize(await read(form, "secret"), { kind: "certificate", now: Date.now() });
    outputs.add(render(canonical, "pfx").toString());
  }
  expect(outputs.size).toBe(1);
});

test("salts differ by purpose and by certificates, and not by password", () => {
  const saltsOf = (change) => {
    const hex = writePfx({ certificates, pkcs8, password: "", encryption: "3des", ...change }).toString("hex");
    return [...hex.matchAll(/0408(.{16})02020800/g)].map(([, salt]) => salt);
  };
  expect(new Set([...saltsOf({}), ...saltsOf({ certificates: certificates.slice(0, 1) })]).size).toBe(6);
  expect(saltsOf({ password: "secret" })).toEqual(saltsOf({}));
});
