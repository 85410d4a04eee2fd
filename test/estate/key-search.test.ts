import { createHash, createPublicKey } from "node:crypto";
import { rmSync } from "node:fs";
import { deflateSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeAzureCertificates } from "../support/fakes/azure-certificates.ts";
import { setOf } from "../support/fakes/certificate-service.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { armor, newKey, pems } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const [leaked, next] = [site(100), site(1)];
const hash = createHash("sha256")
  .update(createPublicKey(leaked.key).export({ type: "spki", format: "der" }))
  .digest("hex");

async function search(shop, key = hash, ...args) {
  const { status, stdout } = await shop.run("scan", "--json", "--key", key, ...args);
  const { secrets, notes } = JSON.parse(stdout);
  const copies = secrets.flatMap(({ secret, versions }) => versions.map(({ version }) => `${secret}@${version}`));
  return { status, secrets, notes, copies };
}

async function renewed(files = {}) {
  const shop = project({}, files);
  for (const leaf of [leaked, next]) await shop.drop(combined(leaf)).writes();
  return shop;
}

test("finds earlier versions, sources and secrets that no sync writes, and prints no value", async () => {
  const shop = await renewed({
    "drops/old/backup.key": leaked.keyPem,
    "store/app": JSON.stringify({ tls: { key: Buffer.from(leaked.keyPem).toString("base64") }, password: "hunter2" }),
    "store/public": pems(leaked, issuing),
  });
  const before = shop.contents();
  const { status, secrets } = await search(shop);
  expect(secrets).toMatchObject([
    { secret: "drops:old/backup.key", versions: [{ current: true, hasPrivateKey: true }] },
    { secret: "store:app", versions: [{ current: true, hasPrivateKey: true }] },
    { secret: "store:public", spkiSha256: hash, versions: [{ current: true, hasPrivateKey: false }] },
    { secret: "store:shop", managedBy: "shop", versions: [{ version: "1", current: false, hasPrivateKey: true }] },
  ]);
  expect(status).toBe(1);
  const { stdout } = await shop.run("scan", "--key", hash);
  expect(stdout).toContain("The key is in 4 readable versions of 4 secrets");
  expect(stdout + JSON.stringify(secrets)).not.toMatch(
    new RegExp(`hunter2|${leaked.keyPem.slice(80, 90).replace(/\W/g, ".")}`),
  );
  expect(shop.contents()).toEqual(before);
});

test("exits 0 once prune has destroyed the last copy", async () => {
  const shop = (await renewed()).configure({}, { denyKeys: [hash] });
  await shop.run("prune", "--denied");
  expect(await search(shop)).toMatchObject({ status: 0, secrets: [] });
});

test("takes a certificate's hash as OpenSSL prints it, and finds the key where it is alone", async () => {
  const shop = await renewed({ "drops/a.key": leaked.keyPem });
  const { copies, notes } = await search(shop, leaked.sha256.toUpperCase().replace(/..(?!$)/g, "$&:"));
  expect(copies).toEqual([expect.stringMatching(/^drops:a.key@/), "store:shop@1"]);
  expect(notes).toEqual([expect.stringContaining(hash)]);
});

/** Only the public part, which is all that the search reads. */
function opensshKey(key) {
  const field = (...parts) => {
    const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
    return Buffer.concat([Buffer.from([0, 0, body.length >> 8, body.length & 255]), body]);
  };
  const { x, y } = key.export({ format: "jwk" });
  const point = field([4], Buffer.from(x, "base64url"), Buffer.from(y, "base64url"));
  const header = [Buffer.from("openssh-key-v1\0"), field("none"), field("none"), field(""), Buffer.from([0, 0, 0, 1])];
  return armor(
    "OPENSSH PRIVATE KEY",
    Buffer.concat([...header, field(field("ecdsa-sha2-nistp256"), field("nistp256"), point)]),
    70,
  );
}
const jwkOf = (key) => key.export({ format: "jwk" });

test("finds a key that a sync would pass over", async () => {
  const files = {
    "store/commented": leaked.keyPem.replace(/^/gm, "# "),
    "store/dashes": leaked.keyPem.replace(/^/gm, "-- "),
    "store/env": `A=1\n#K=${Buffer.from(leaked.keyPem).toString("base64")}\n`,
    "store/jwk": JSON.stringify(jwkOf(leaked.key)),
    "store/jwks": JSON.stringify({ keys: [jwkOf(newKey()), jwkOf(leaked.key)] }),
    "store/ssh": opensshKey(leaked.key),
    "store/stars": `/*\n${leaked.keyPem.replace(/^/gm, " * ")}*/`,
    "store/xml": `<a><!--\n${leaked.keyPem}--></a>`,
  };
  const { copies, secrets } = await search(project({}, files).drop(combined(next)));
  const { stdout } = await project({}, files).drop(combined(next)).run("scan", "--key", hash);
  expect([secrets.length, stdout.includes("Not searched")]).toEqual([copies.length, false]);
  expect(copies).toEqual(Object.keys(files).map((path) => `${path.replace("/", ":")}@1`));
});

test("finds hidden files", async () => {
  const shop = project({}, { "store/.old/k.pem": leaked.keyPem, "store/shop/.a.pem.bak": leaked.keyPem });
  expect((await search(shop.drop(combined(next)))).copies).toEqual(["store:.old/k.pem@1", "store:shop/.a.pem.bak@1"]);
});

test("names what it cannot open, but no key or password that is plainly another", async () => {
  const shop = project(
    {},
    {
      "store/.git/objects/ab/cd": deflateSync(leaked.keyPem),
      "store/cut": leaked.keyPem.slice(0, 150),
      "store/k.xz": Buffer.concat([Buffer.from("fd377a585a00", "hex"), Buffer.alloc(80, 1)]),
      "store/sealed": armor("PGP MESSAGE", Buffer.alloc(200, 0x85)),
      "store/ssh": opensshKey(newKey()),
      "store/jwk": JSON.stringify(jwkOf(newKey())),
      "store/notes": "# a comment\npassword=hunter2\n",
    },
  );
  expect(await search(shop.drop(combined(next)))).toMatchObject({
    status: 1,
    secrets: ["store:.git/objects/ab/cd", "store:cut", "store:k.xz", "store:sealed"].map((secret) => ({
      secret,
      problems: ["unreadable"],
      versions: [],
    })),
  });
});

test("finds a key that is the name of a field", async () => {
  const shop = project({}, { "store/odd": JSON.stringify({ tls: { [leaked.keyPem]: true } }) }).drop(combined(next));
  expect((await search(shop)).copies).toEqual(["store:odd@1"]);
});

test("finds the versions of a file that was deleted", async () => {
  const shop = await renewed();
  rmSync(shop.path("store/shop"));
  expect((await search(shop)).copies).toEqual(["store:shop@1"]);
});

test("proves nothing while a version is locked", async () => {
  const locked = leaked.key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "sesame" });
  const shop = project({}, { "store/backup": locked, "drops/password": "sesame" }).drop(combined(next));
  expect(await search(shop)).toMatchObject({ status: 1, secrets: [{ problems: ["locked"], versions: [] }] });
  expect((await search(shop, hash, "--password-from", "drops:password")).copies).toHaveLength(1);
});

test("names a store whose versions it may not list, and a version that is disabled", async () => {
  const [aws, gcp] = await Promise.all([fakeAws(), fakeGcp()]);
  onTestFinished(async () => {
    await Promise.all([aws.stop(), gcp.stop()]);
  });
  const shop = project({}, {}, { aws: aws.config, gcp: gcp.config }).drop(combined(next));
  for (const value of [combined(leaked), "no longer a certificate"]) aws.put("app", value);
  expect(await search(shop, hash, "aws")).toMatchObject({ secrets: [{ kind: null, versions: [{ current: false }] }] });
  aws.deny("ListSecretVersionIds");
  expect(await search(shop, hash, "aws")).toMatchObject({ status: 1, secrets: [{ problems: ["unreadable"] }] });

  gcp.put("app", combined(leaked));
  gcp.block("app");
  gcp.put("app", combined(next));
  expect(await search(shop, hash, "gcp")).toMatchObject({
    status: 1,
    secrets: [{ reasons: [expect.stringMatching(/version 1 is disabled.*Destroy it/)] }],
  });
});

test.each([
  ["Key Vault", () => fakeAzure({ tls: false }), "purge the secret"],
  ["Google", fakeGcp, "destroys it at"],
])("a version that %s can bring back is no clean result, until the secret is made anew", async (_, start, fix) => {
  const server = await start();
  onTestFinished(server.stop);
  server.create?.("app", { versionDestroyTtl: { seconds: 86_400 } });
  const sync = { to: [{ secret: "cloud:app" }] };
  const shop = project(sync, {}, { cloud: server.config });
  for (const leaf of [leaked, next]) await shop.drop(combined(leaf)).writes();
  expect((await shop.configure(sync, { denyKeys: [hash] }).run("prune", "--denied")).status).toBe(0);
  expect(await search(shop)).toMatchObject({
    status: 1,
    secrets: [{ secret: "cloud:app", problems: ["unreadable"], reasons: [expect.stringContaining(fix)] }],
  });
  server.secrets.delete("app");
  await shop.writes();
  expect(await search(shop)).toMatchObject({ status: 0, secrets: [] });
});

test.each([
  ["AWS", fakeAws, combined(leaked)],
  ["Key Vault", () => fakeAzure({ tls: false }), combined(leaked)],
  ["Key Vault's certificates", () => fakeAzureCertificates({ tls: false }), setOf(leaked, issuing)],
])(
  "a deleted secret that %s can recover is no clean result, and no problem of a plain scan",
  async (_, start, value) => {
    const server = await start();
    onTestFinished(server.stop);
    server.put("app", value);
    server.secrets.get("app").deleted = true;
    const shop = project({}, {}, { cloud: server.config }).drop(combined(next));
    expect(await search(shop)).toMatchObject({
      status: 1,
      secrets: [{ secret: "cloud:app", problems: ["unreadable"] }],
    });
    expect((await shop.run("scan", "cloud")).status).toBe(0);
  },
);

test("does not repeat an argument that is no hash", async () => {
  const { status, stderr } = await project().run("scan", "--key", "hunter2");
  expect([status, stderr.includes("hunter2")]).toEqual([2, false]);
});

test.each([hash, leaked.sha256])("a plain scan reports a denied key wherever it is", async (denied) => {
  const shop = project({}, { "store/site": combined(leaked), "store/backup": leaked.keyPem }).drop(combined(next));
  const { stdout } = await shop.configure({}, { denyKeys: [denied] }).run("scan", "--json", "store");
  expect(JSON.parse(stdout).secrets).toMatchObject([
    { secret: "store:backup", spkiSha256: hash, problems: ["key_denied"] },
    { secret: "store:site", spkiSha256: hash, problems: ["key_denied"] },
  ]);
});

test("a missing field's message does not list a key that is the name of another", async () => {
  const shop = project({ from: "drops:odd#crt" }, { "drops/odd": JSON.stringify({ [leaked.keyPem]: "x", tls: "y" }) });
  const message = await shop.refuses("source_missing");
  expect(message).toContain("tls");
  expect(message).not.toContain(leaked.keyPem.split("\n")[2]);
});

test("no command prints a key that is the name of a field", async () => {
  const value = JSON.stringify({ [leaked.keyPem]: pems(next, issuing), [`x${leaked.keyPem}`]: next.pem.slice(0, 300) });
  const shop = project({}, { "store/odd": value, "store/sound": JSON.stringify({ [leaked.keyPem]: combined(next) }) });
  for (const command of [["scan"], ["scan", "--json"], ["init"], ["inspect", "store:sound"]]) {
    const { stdout, stderr } = await shop.drop(combined(next)).run(...command);
    expect(stdout).toContain("store:sound");
    expect(stdout + stderr).not.toContain(leaked.keyPem.split("\n")[2]);
  }
});
