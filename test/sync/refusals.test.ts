// Sources that cannot be published: each leaves the stored value alone, and the proper renewal then passes.
import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { authority, issue, jsonFormat, newKey, pems, request } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const [current, renewal] = [site(100), site(1)];
const locked = renewal.key.export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase: "hunter2" });
const FORCE = ["--only", "shop", "--force"];

test.each([
  ["source_missing", {}],
  ["no_material", "<html>503 Service Unavailable</html>"],
  ["no_material", pems(issuing, root)],
  ["malformed", combined(renewal).slice(0, -60)],
  ["bad_password", pems(renewal, issuing) + locked],
  ["too_large", { "site.pem": combined(renewal), "dump.bin": Buffer.alloc(16 * 1024 * 1024 + 1) }],
  ["unsupported", readFileSync("test/fixtures/forms/unpublishable/ed448.pem")],
  ["key_mismatch", pems(renewal, issuing) + current.keyPem],
  ["ambiguous_leaf", combined(renewal) + combined(site(1, { subject: "api.example.test" }))],
])("%s, which --force does not lift (%#)", async (code, drop) => {
  const shop = project({}, { "store/shop": jsonFormat(current, issuing) }).drop(drop);
  expect(await shop.refuses(code)).toContain("drops:shop");
  await shop.refuses(code, ...FORCE);
  await shop.drop(combined(renewal)).writes();
  expect(shop.read()).toBe(jsonFormat(renewal, issuing));
});

test("no_material for an empty folder", async () => {
  const shop = project({}, { "store/shop": jsonFormat(current, issuing) });
  mkdirSync(shop.path("drops/shop"), { recursive: true });
  expect(await shop.refuses("no_material")).toContain("contains no file");
});

test("bad_password names a password that is not set, and one that is set opens the key", async () => {
  const passwords = ["env:CERTCANON_TEST_UNSET", "drops:passwords.json#shop"];
  const shop = project({ passwords }).drop(pems(renewal, issuing) + locked);
  expect(await shop.refuses("bad_password")).toContain("env:CERTCANON_TEST_UNSET is not set");
  const [line] = await shop.put({ "drops/passwords.json": '{"shop":"hunter2\\n"}' }).writes();
  expect(line.findings).toContain("key_decrypted");
  expect(shop.read()).toBe(jsonFormat(renewal, issuing));
});

test("bad_signature", async () => {
  const next = request("node2.example.test");
  const shop = project({ kind: "csr" }, { "store/shop": request("node1.example.test").pem });
  await shop
    .drop(Buffer.from(next.der.toString("latin1").replace("node2", "node3"), "latin1"))
    .refuses("bad_signature");
  await shop.drop(next.der).writes();
  expect(shop.read()).toBe(next.pem);
});

test("unexpected_key", async () => {
  const shop = project({ kind: "bundle" }, { "store/shop": root.pem });
  await shop.drop(pems(root, issuing) + issuing.keyPem).refuses("unexpected_key");
  expect(await shop.drop(pems(root, issuing)).writes()).toMatchObject([{ certificates: 2 }]);
});

test("untrusted", async () => {
  const impostor = authority("Example Issuing CA", authority("Example Root"));
  const forged = issue("www.example.test", impostor, { days: [-1, 300] });
  const shop = project(
    { trust: "drops:roots" },
    { "store/shop": jsonFormat(current, issuing), "drops/roots": root.pem },
  );
  await shop.drop(pems(forged, impostor) + forged.keyPem).refuses("untrusted");
  await shop.drop(combined(renewal)).put({ "drops/roots": "" }).refuses("untrusted");
  await shop.put({ "drops/roots": root.pem }).writes();
  expect(shop.read()).toBe(jsonFormat(renewal, issuing));
});

test.each(["private_key", "combined", "pfx"])("key_missing for format %s", async (format) => {
  const shop = project({ to: [{ secret: "store:shop", format }] });
  await shop.drop(combined(current)).writes();
  await shop.drop(pems(renewal, issuing)).refuses("key_missing");
  expect(await shop.drop(combined(renewal)).writes()).toMatchObject([{ reason: "rotated" }]);
});

test("chain_incomplete when the root is wanted and absent", async () => {
  const shop = project({ to: [{ secret: "store:shop", includeRoot: true }] });
  await shop.drop(combined(current)).refuses("chain_incomplete", ...FORCE);
  await shop.drop(combined(current) + root.pem).writes();
  // A renewal that comes without it reuses the stored root.
  await shop.drop(combined(renewal)).writes();
  expect(shop.read()).toBe(jsonFormat(renewal, issuing, root));
});

test("unstorable for a symlink or a name that the store lacks", async () => {
  const shop = project({}, { "store/real": jsonFormat(current, issuing) }).drop(combined(renewal));
  symlinkSync("real", shop.path("store/shop"));
  expect(await shop.refuses("unstorable")).toContain("symlink");
  await shop.refuses("unstorable", "--dry-run");
  await shop.configure({ to: [{ secret: "store:.versions/real/1" }] }).refuses("unstorable");
  await shop.configure({ to: [{ secret: "store:real" }] }).writes();
  expect(shop.read()).toBe(jsonFormat(renewal, issuing));
});

test("name_collision", async () => {
  const shop = project([{}, { name: "rival" }], { "store/shop": jsonFormat(current, issuing) }).drop(combined(renewal));
  expect(await shop.refuses("name_collision")).toContain('also a destination of sync "rival"');
  expect(await shop.configure([{}, { name: "rival", to: [{ secret: "store:rival" }] }]).writes()).toHaveLength(2);
});

test("store_error", async () => {
  const shop = project({}, { "store/shop/file": "in the way" }).drop(combined(renewal));
  expect(await shop.refuses("store_error")).toContain("store:shop is a folder");
  rmSync(shop.path("store/shop"), { recursive: true });
  await shop.writes();
});

test("no sync holds back another", async () => {
  const other = site(1, { key: newKey("ed25519") });
  const shop = project([{}, { name: "other", from: "drops:other", to: [{ secret: "store:other" }] }]);
  const { status, events } = await shop
    .drop("-----BEGIN CERT")
    .put({ "drops/other": combined(other) })
    .sync();
  expect(status).toBe(1);
  expect(events("pass")).toMatchObject([{ written: 1, refused: 1 }]);
  expect(shop.read("store/other")).toBe(jsonFormat(other, issuing));
});
