// An estate as people have them, and the jobs that re-export and renew it.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { join } from "node:path";
import forge from "node-forge";
import { expect, vi } from "vitest";
import { parse } from "yaml";
import { scratch, writeFiles } from "../support/cli.ts";
import { armor, authority, crlf, issue, newKey, pems } from "../support/pki.ts";
import { inProcess } from "../support/project.ts";

export const PASSWORD = "correct-horse-battery";
export const UNRELATED = "hunter2-of-the-database";
// node-forge, which stands for another program's PFX, reads RSA alone.
const rsa = () => ({ key: newKey("rsa") });
const [rootKey, issuingKey, ...leafKeys] = [rsa(), rsa(), rsa(), rsa()];
export const root = authority("Estate Root", undefined, rootKey);
export const issuing = authority("Estate Issuing CA", root, issuingKey);
const [partner, newPartner] = [authority("Partner CA"), authority("New Partner CA")];

export const base64 = (bytes) => Buffer.from(bytes).toString("base64");
export const encryptedKey = ({ key }, passphrase = PASSWORD) =>
  key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase });

/** Its salts are random, so each export has other bytes. */
export function pfxOf(leaf, password = "") {
  const certificates = [leaf, issuing].map(({ pem }) => forge.pki.certificateFromPem(pem));
  const key = forge.pki.privateKeyFromPem(leaf.keyPem);
  const pfx = forge.pkcs12.toPkcs12Asn1(key, certificates, password, { algorithm: "3des", friendlyName: "tomcat" });
  return Buffer.from(forge.asn1.toDer(pfx).getBytes(), "binary");
}

export function openPfx(bytes, password = "") {
  const pfx = forge.pkcs12.pkcs12FromAsn1(forge.asn1.fromDer(bytes.toString("binary")), password);
  const bags = pfx.safeContents.flatMap(({ safeBags }) => safeBags);
  const { key, attributes } = bags.find((bag) => bag.key);
  const pem = forge.pki.certificateToPem(bags.find(({ cert }) => cert).cert);
  return { pem, key: forge.pki.privateKeyToPem(key), alias: attributes.friendlyName?.[0] };
}

export const leafFor = (name, age, options = {}) =>
  issue(`${name}.example.test`, issuing, { days: [-age, 365 - age], ...options });
const SITES = ["crlf", "json", "nested", "base64", "binary", "protected", "encrypted", "split", "plain-a", "plain-b"];
const isPfx = (name) => name === "binary" || name === "protected";
const generation = (age, keys) =>
  Object.fromEntries(SITES.map((name) => [name, leafFor(name, age, isPfx(name) ? keys : {})]));
export const [current, renewed] = [generation(100, leafKeys[0]), generation(1, leafKeys[1])];

const asWritten = (pem) => pem;
const wide = (pem) =>
  pem.replace(/-----BEGIN ([A-Z ]+)-----([^-]+)-----END [A-Z ]+-----\n/g, (_block, label, body) =>
    armor(label, Buffer.from(body, "base64"), 76),
  );

/** Each sound secret's value: text, bytes or an object. `style` is how the job happens to write PEM. */
function soundSecrets(leaves, cas, style, plainStyle = style) {
  const whole = (leaf) => pems(leaf, issuing) + leaf.keyPem;
  const { json, nested, split, encrypted } = leaves;
  return {
    crlf: style(whole(leaves.crlf)),
    json: { crt: style(json.pem), chain: style(issuing.pem), pk: style(json.traditionalKeyPem), db: UNRELATED },
    nested: { port: 443, tls: { cert: style(pems(nested, issuing)), key: style(nested.keyPem) }, db: UNRELATED },
    base64: { "tls.crt": base64(style(pems(leaves.base64, issuing))), "tls.key": base64(style(leaves.base64.keyPem)) },
    binary: pfxOf(leaves.binary),
    protected: base64(pfxOf(leaves.protected, PASSWORD)),
    encrypted: style(pems(encrypted, issuing) + encryptedKey(encrypted)),
    "split-cert": style(pems(split, issuing)),
    "split-key": style(split.keyPem),
    trust: style(pems(...cas)),
    "plain-a": plainStyle(whole(leaves["plain-a"])),
    "plain-b": plainStyle(whole(leaves["plain-b"])),
  };
}

export const SEEDED = soundSecrets(current, [root, partner], crlf, asWritten);
export const REEXPORTED = soundSecrets(current, [partner, root], wide);
export const ROTATED = soundSecrets(renewed, [root, partner, newPartner], wide);

export const UNSOUND = {
  stale: pems(leafFor("crlf", 300), issuing),
  mismatch: pems(leafFor("mismatch", 10), issuing) + leafFor("other", 10).keyPem,
};
export const NO_CERTIFICATES = {
  "db-login": { user: "admin", password: UNRELATED },
  "api-token": `MII${"A".repeat(70)}`,
  "signing-key": newKey().export({ type: "pkcs8", format: "pem" }),
};

/** How each kind of store keeps text, bytes and objects, and gives them back. */
export const keptAs = {
  bytes: (value) => (typeof value === "string" || Buffer.isBuffer(value) ? value : JSON.stringify(value, null, 2)),
  text: (value) => (Buffer.isBuffer(value) ? base64(value) : keptAs.bytes(value)),
  json: (value) => (typeof value === "string" || Buffer.isBuffer(value) ? { value: keptAs.text(value) } : value),
};

/** A config with these stores alone, and the commands of taking them over. */
export function takeOver(stores, env = {}) {
  for (const [name, value] of Object.entries({ ...env, ESTATE_PASSWORD: PASSWORD })) vi.stubEnv(name, value);
  const folder = scratch({ "stores.yaml": JSON.stringify({ stores }) });
  const [given, adopted] = [join(folder, "stores.yaml"), join(folder, "certcanon.yaml")];
  return {
    folder,
    run: (command, ...args) => inProcess(command, "-c", given, ...args),
    async init(...args) {
      const { status, stdout, stderr } = await inProcess(
        "init",
        "-c",
        given,
        "--password-env=ESTATE_PASSWORD",
        ...args,
      );
      expect(status, stderr).toBe(0);
      writeFiles(folder, { "certcanon.yaml": stdout });
      return { text: stdout, syncs: parse(stdout).syncs };
    },
    /** A pass that must not fail. */
    async sync() {
      const { status, stdout, events } = await inProcess("sync", "-c", adopted);
      expect(status, stdout).toBe(0);
      return { written: events("written"), warnings: events("warning") };
    },
  };
}

/** Checks, without certcanon's decoder, that each secret has its renewal in the layout that it was seeded with. */
export async function expectRenewedInPlace(read, names = Object.keys(ROTATED)) {
  const text = async (name) => `${await read(name)}`;
  const json = async (name) => JSON.parse(await text(name));
  const expectPair = (leaf, pem, key, passphrase = undefined) => {
    expect(new X509Certificate(pem).raw).toEqual(leaf.der);
    expect(createPrivateKey({ key, passphrase }).equals(leaf.key)).toBe(true);
  };
  const expectPfx = async (name, password) => {
    const stored = Buffer.from(await read(name));
    const { pem, key, alias } = openPfx(stored[0] === 0x30 ? stored : Buffer.from(`${stored}`, "base64"), password);
    expectPair(renewed[name], pem, key);
    expect(alias).toBe("tomcat");
  };

  for (const name of ["crlf", "plain-a", "plain-b"]) {
    expect(await text(name)).toBe(pems(renewed[name], issuing) + renewed[name].keyPem);
  }
  const { pem: crt, traditionalKeyPem: pk } = renewed.json;
  expect(await json("json")).toEqual({ crt, chain: issuing.pem, pk, db: UNRELATED });
  if (names.includes("nested")) {
    const tls = { cert: pems(renewed.nested, issuing), key: renewed.nested.keyPem };
    expect(await json("nested")).toEqual({ port: 443, tls, db: UNRELATED });
  }
  expect(await json("base64")).toEqual({
    "tls.crt": base64(pems(renewed.base64, issuing)),
    "tls.key": base64(renewed.base64.keyPem),
  });
  await expectPfx("binary", "");
  await expectPfx("protected", PASSWORD);
  expect(await text("encrypted")).toContain("BEGIN ENCRYPTED PRIVATE KEY");
  expectPair(renewed.encrypted, await text("encrypted"), await text("encrypted"), PASSWORD);
  expect(await text("split-cert")).toBe(pems(renewed.split, issuing));
  expect(await text("split-key")).toBe(renewed.split.keyPem);
  expect(await text("trust")).toContain(newPartner.pem);
}

/**
 * The whole life of an adopted estate on one store. `put` stores a value as another program would, and `read` gives a
 * secret's text or bytes, or its fields as JSON.
 */
export async function adoptReexportAndRotate({ config, env = {}, put, read, without = [] }) {
  const names = Object.keys(SEEDED).filter((name) => !without.includes(name));
  const putAll = async (secrets) => {
    for (const [name, value] of Object.entries(secrets)) if (!without.includes(name)) await put(name, value);
  };
  const readAll = async () =>
    Object.fromEntries(await Promise.all(names.map(async (name) => [name, await read(name)])));
  const estate = takeOver({ remote: config }, env);

  await putAll({ ...SEEDED, ...UNSOUND, ...NO_CERTIFICATES });
  const seeded = await readAll();
  const { text } = await estate.init();
  const leftAlone = [...text.matchAll(/^# {3}remote:(\S+)$/gm)].map(([, name]) => name);
  expect(leftAlone, text).toEqual(["mismatch", "stale"]);
  expect(await estate.sync()).toEqual({ written: [], warnings: [] });
  expect(await readAll()).toEqual(seeded);

  await putAll(REEXPORTED);
  expect((await estate.sync()).warnings).toEqual([]);
  expect(await readAll()).toEqual(seeded);

  await putAll(ROTATED);
  expect(new Set((await estate.sync()).written.map(({ secret }) => secret)).size).toBe(names.length);
  await expectRenewedInPlace(read, names);
  expect(await estate.sync()).toEqual({ written: [], warnings: [] });
  return text;
}
