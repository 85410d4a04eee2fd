import { readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeEach, expect, test } from "vitest";
import { parse } from "yaml";
import { fakeAzureCertificates } from "../../support/fakes/azure-certificates.ts";
import { issue, newKey } from "../../support/pki.ts";
import { combined, issuing, root, site } from "../../support/project.ts";
import { certificateContract } from "./contract.ts";
import { FORCE, openStore, served, serviceProject } from "./tools.ts";

const vault = await fakeAzureCertificates();
afterAll(vault.stop);
beforeEach(() => vault.reset());

const [current, renewed] = [site(20), site(10)];

certificateContract(vault, { read: "certificates/read", write: "certificates/import/action" });

test.each(["application/x-pkcs12", "application/x-pem-file"])("a policy for %s stays as it is", async (contentType) => {
  vault.put("shop", served(current), undefined, {
    key_props: { exportable: false, reuse_key: true },
    secret_props: { contentType },
    x509_props: { sans: { dns_names: ["www.example.test"] }, ekus: ["1.3.6.1.5.5.7.3.1"], validity_months: 13 },
    lifetime_actions: [{ trigger: { days_before_expiry: 21 }, action: { action_type: "EmailContacts" } }],
    issuer: { name: "Unknown", cert_transparency: true },
  });
  const { policy } = vault.secrets.get("shop");
  await serviceProject(vault).drop(combined(renewed)).writes();
  expect(vault.secrets.get("shop").policy).toEqual(policy);
  expect(vault.current("shop")).toEqual(served(renewed));
});

test("a new certificate is a PFX, which every Azure consumer takes", async () => {
  await serviceProject(vault).drop(combined(current)).writes();
  expect(vault.secrets.get("shop").policy.secret_props.contentType).toBe("application/x-pkcs12");
});

test("a renewal may bring another type of key, and the policy then describes that", async () => {
  vault.put("shop", served(current), undefined, { key_props: { kty: "EC-HSM", exportable: false } });
  const rsa = site(5, { key: newKey("rsa") });
  await serviceProject(vault).drop(combined(rsa)).writes();
  const { key_props } = vault.secrets.get("shop").policy;
  expect(key_props).toEqual({ kty: "RSA-HSM", key_size: 2048, exportable: false, reuse_key: false });
});

test("an EC renewal does not inherit the usages of an RSA key", async () => {
  const x509_props = { key_usage: ["digitalSignature", "keyEncipherment"] };
  vault.put("shop", served(site(20, { key: newKey("rsa") })), undefined, { x509_props });
  await serviceProject(vault).drop(combined(renewed)).writes();
});

test.each([
  ["has expired", issue("www.example.test", issuing, { days: [-20, -1] })],
  ["200 characters", site(5, { subject: "x".repeat(201) })],
])("not even --force sends what Key Vault would refuse: %s", async (limit, leaf) => {
  expect(
    await serviceProject(vault)
      .drop(combined(leaf))
      .refuses("consumer_would_reject", ...FORCE),
  ).toContain(limit);
});

test("`prune --denied` disables the versions with a denied key, and the current one is never disabled", async () => {
  for (const leaf of [site(30), current, renewed]) vault.put("shop", served(leaf));
  const { store } = await openStore(vault);
  const { versions } = vault.secrets.get("shop");
  await expect(store.versions.remove("shop", versions[2].id)).rejects.toThrow("not older");
  const shop = serviceProject(vault).drop(combined(renewed));
  const config = parse(readFileSync(shop.config, "utf8"));
  writeFileSync(shop.config, JSON.stringify({ ...config, denyKeys: [current.sha256] }));
  const { status, stdout, stderr } = await shop.run("prune", "--denied");
  expect(status, stdout + stderr).toBe(0);
  expect(versions.map(({ enabled }) => enabled)).toEqual([true, false, true]);
  expect(await store.versions.read("shop", versions[1].id)).toBeUndefined();
});

test("the record of the chain is frozen", async () => {
  await serviceProject(vault).drop(combined(current)).writes();
  const record = `1 ${current.sha256.slice(0, 16)} ${issuing.sha256.slice(0, 16)}`;
  expect(vault.tags("shop")).toEqual({ "certcanon-chain": record });
});

test.each([
  ["no record", {}],
  ["the record of another leaf", { "certcanon-chain": "1 0123456789abcdef" }],
])("a certificate with %s is imported once, but never only to lose its chain", async (_, tags) => {
  vault.put("shop", served(current), tags);
  const shop = serviceProject(vault);
  await shop.drop(current.pem + current.keyPem).idles();
  await shop.drop(combined(current)).writes();
  await shop.idles();
});

test("a chain that is unknown is not replaced by none", async () => {
  vault.put("shop", served(current));
  const shop = serviceProject(vault).drop(renewed.pem + renewed.keyPem);
  await shop.refuses("chain_incomplete");
});

test("includeRoot can be turned on and off for the same leaf", async () => {
  const shop = serviceProject(vault).drop(combined(current) + root.pem);
  await shop.writes();
  await shop.configure({ to: [{ secret: "service:shop", includeRoot: true }] }).writes();
  expect(vault.tags("shop")["certcanon-chain"].split(" ").at(-1)).toBe(`root:${root.sha256.slice(0, 16)}`);
  await shop.configure({ to: [{ secret: "service:shop" }] }).writes();
  expect(vault.current("shop")).toEqual(served(current));
});

test("where the tags leave no room for the record, the leaf alone is compared", async () => {
  const tags = Object.fromEntries(Array.from({ length: 15 }, (_, number) => [`tag${number}`, "theirs"]));
  vault.put("shop", served(current), tags);
  const shop = serviceProject(vault).drop(combined(renewed));
  await shop.writes();
  expect(vault.tags("shop")).toEqual(tags);
  await shop.idles();
});

test("a plain secret of the same name is named as the cause", async () => {
  vault.secrets.set("shop", { isPlainSecret: true });
  const { events } = await serviceProject(vault).drop(combined(current)).sync();
  expect(events("refused")).toMatchObject([
    { code: "consumer_would_reject", msg: expect.stringContaining("plain secret") },
  ]);
  expect(vault.writes()).toHaveLength(1);
});

test("a deleted or disabled certificate is left alone", async () => {
  vault.put("shop", served(current));
  const shop = serviceProject(vault).drop(combined(renewed));
  vault.secrets.get("shop").versions[0].enabled = false;
  expect(await shop.refuses("store_error")).toContain("is disabled");
  vault.secrets.get("shop").deleted = true;
  expect(await shop.refuses("store_error")).toContain("recover or purge");
});
