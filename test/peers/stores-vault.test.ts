import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { afterAll, afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { acceptedContract } from "../stores/accepted-contract.ts";
import { earlierVersions, faultContract, freshName, storeContract, storeTools, textOf } from "../stores/contract.ts";
import { versionContract } from "../stores/version-contract.ts";
import { scratch } from "../support/cli.ts";
import { listen } from "../support/fakes/control.ts";
import { fakeProxy, portIn } from "../support/fakes/proxy.ts";
import { authority, issue } from "../support/pki.ts";
import { startKubernetes } from "./support/servers.ts";
import { realVault } from "./support/stores.ts";

const vault = await realVault();
afterAll(vault.stop);
Object.assign(process.env, vault.env);
const connect = storeTools(() => vault);

storeContract(() => vault);
versionContract(() => vault, {
  permissions: { remove: '"update" on secret/destroy/', hold: '"patch" on secret/metadata/' },
});
acceptedContract(() => vault, { permission: '"patch" on secret/metadata/' });
faultContract(() => vault, { permissions: { read: '"read" on secret/data/', write: '"update"', list: '"list"' } });

// The policy in docs/stores.md.
await vault.root("PUT", "sys/policies/acl/certcanon", {
  policy: `path "secret/data/tls/*" { capabilities = ["create", "read", "update"] }
           path "secret/metadata/tls/*" { capabilities = ["list"] }`,
});
async function newToken(settings = {}) {
  const request = { policies: ["certcanon"], no_default_policy: true, ...settings };
  return (await vault.root("POST", "auth/token/create", request)).json.auth.client_token;
}
const isValid = async (token) => (await vault.root("POST", "auth/token/lookup", { token })).status === 200;
const renewals = () => vault.calls.filter(({ url, status }) => url.endsWith("/renew-self") && status);
const eventually = (condition) => vi.waitUntil(condition, 30_000);
beforeEach(() => vault.reset());
afterEach(vi.unstubAllEnvs);

test("other keys keep the values that Vault serves, whatever their type", async () => {
  const [{ store }, name] = [await connect(), freshName()];
  const served = async () =>
    (await vault.root("GET", `secret/data/${name}`)).text.match(/"data":{"data":{(.*)},"meta/)[1];
  await vault.root(
    "POST",
    `secret/data/${name}`,
    '{"data":{"id":12345678901234567890,"nested":{"list":[1.5,null,"é"]}}}',
  );
  const others = await served();
  const base = await store.read(name);
  await store.write(name, { base, content: new Map([...base.content, ["pem", { bytes: Buffer.from("A") }]]) });
  expect(await served()).toBe(`${others},"pem":"A"`);
  expect(`${vault.writes().at(-1).body}`).toContain(others);
});

test("a name is text in the URL", async () => {
  const { store, save } = await connect();
  const name = "odd/a b?version=1#%2F+é";
  await save(name, "A");
  expect(await store.list("odd/")).toEqual([name]);
  expect(await store.list("od")).toEqual(["odd/"]);
  expect(textOf(await store.read(name))).toBe("A");
  await expect(store.read("../../sys/mounts")).rejects.toMatchObject({ code: "unstorable" });
});

test("history passes over deleted versions and ends where Vault has erased them", async () => {
  const [{ store }, name] = [await connect(), freshName()];
  for (let number = 1; number <= 13; number++) await vault.put(name, `${number}`);
  await vault.root("POST", `secret/delete/${name}`, { versions: [11] });
  const earlier = [];
  for await (const version of earlierVersions(store, name)) earlier.push(Number(textOf(version)));
  expect(earlier).toEqual([12, 10, 9, 8, 7, 6, 5, 4]);
});

test("the documented policy is enough, and a rotated token is picked up", async () => {
  let token = await newToken();
  const { store, save } = await connect({}, { resolve: async () => `${token}\n` });
  await save("tls/a", "A");
  await vault.root("POST", "auth/token/revoke", { token });
  await expect(store.read("tls/a")).rejects.toThrow("token is set and valid");
  token = await newToken();
  expect((await save("tls/a", "B")).version).toBe("2");
  expect(await store.list("tls/")).toEqual(["tls/a"]);
  await expect(store.read("elsewhere")).rejects.toThrow('grant "read" on secret/data/elsewhere');
});

test("the opt-in policy is enough to prune and to hold, and a sync's to see versions and the hold", async () => {
  await vault.root("PUT", "sys/policies/acl/operator", {
    policy: `path "secret/destroy/tls/*" { capabilities = ["update"] }
             path "secret/metadata/tls/*" { capabilities = ["list", "patch"] }`,
  });
  const operator = await connect({}, { resolve: () => newToken({ policies: ["certcanon", "operator"] }) });
  const { store, save } = await connect({}, { resolve: () => newToken() });
  for (const text of ["A", "B"]) await save("tls/held", text);
  await vault.root("POST", "secret/metadata/tls/held", { custom_metadata: { team: "web" } });
  await operator.store.marks.writeHold("tls/held", "mark");
  await operator.store.versions.remove("tls/held", "1");
  expect(await store.marks.readHold("tls/held", await store.read("tls/held"))).toBe("mark");
  expect((await store.versions.list("tls/held")).map(({ isReadable }) => isReadable)).toEqual([true, false]);
  const { custom_metadata, versions } = (await vault.root("GET", "secret/metadata/tls/held")).json.data;
  expect(custom_metadata).toEqual({ team: "web", "certcanon-hold": "mark" });
  expect(versions[1].destroyed).toBe(true);
});

test("Vault says which capabilities a token lacks", async () => {
  const asked = ["read on data", "update on data", "patch on metadata", "update on destroy"];
  const { store } = await connect({}, { resolve: () => newToken({ no_default_policy: false }) });
  expect(await store.access.missing("tls/a", asked)).toEqual(["patch on metadata", "update on destroy"]);
  expect(await store.access.missing("elsewhere", asked)).toEqual(asked);
  expect(await (await connect()).store.access.missing("elsewhere", asked)).toEqual([]);
});

test.each([
  { isDaemon: true, period: "4s", times: 3 },
  { isDaemon: false, period: "1h", times: 1 },
])("a token is renewed between calls, and never revoked (daemon: $isDaemon)", async ({ isDaemon, period, times }) => {
  const token = await newToken({ period, no_default_policy: false });
  const { store } = await connect({}, { isDaemon, resolve: async () => token });
  await store.read("tls/a");
  await eventually(() => renewals().length >= times);
  await store.close();
  expect(new Set(renewals().map(({ status }) => status))).toEqual(new Set([200]));
  expect(await isValid(token)).toBe(true);
});

test("a renewal is tried again after an outage, and one that is denied fails no call", async () => {
  const token = await newToken({ ttl: "1h" });
  const { store, save } = await connect({}, { isDaemon: true, resolve: async () => token });
  vault.inject("down", 1, ({ url }) => url.endsWith("/renew-self"));
  await store.read("tls/a");
  await eventually(() => renewals().length > 0);
  expect(renewals()[0].status).toBe(403);
  expect((await save("tls/a", "C")).outcome).toBe("written");
});

test.each(["http", "https"])("Vault is reached through a proxy over %s", async (scheme) => {
  const proxy = await fakeProxy({ "vault.test": { port: portIn(vault.url), tls: "http/1.1" } });
  onTestFinished(proxy.stop);
  vi.stubEnv(`${scheme}_proxy`, proxy.url);
  const name = freshName();
  const caFile = join(scratch({ "ca.pem": proxy.ca.pem }), "ca.pem");
  const { store, save } = await connect({ url: `${scheme}://vault.test:8200`, caFile });
  await save(name, "A");
  // Closing renews the token, which must go through the proxy too.
  await store.close();
  expect(await vault.current(name)).toBe("A");
});

test("VAULT_NAMESPACE is sent, unless the store has a namespace of its own", async () => {
  const sent = [];
  const server = await listen(createServer(), ({ headers }) => {
    sent.push(headers["x-vault-namespace"]);
    return { status: 404, body: { errors: [] } };
  });
  onTestFinished(server.stop);
  vi.stubEnv("VAULT_NAMESPACE", "team");
  const url = `http://127.0.0.1:${server.port}`;
  for (const namespace of [undefined, "own"]) await (await connect({ url, namespace })).store.read("a");
  expect(sent).toEqual(["team", "own"]);
});

test("a version that delete_version_after ended is written again, but one that someone deleted is not", async () => {
  const { store, save } = await connect({ create: false });
  await vault.root("POST", "secret/metadata/expiring", { delete_version_after: "1s" });
  await vault.root("POST", "secret/metadata/deleted", { delete_version_after: "1h" });
  for (const name of ["expiring", "deleted"]) await vault.put(name, "A");
  await vault.block("deleted");
  expect(await store.read("deleted")).toMatchObject({ state: "blocked", isDeleted: true });
  await eventually(async () => (await vault.current("expiring")) === undefined);
  expect(await store.read("expiring")).toMatchObject({ state: "absent", isDeleted: true });
  expect(await save("expiring", "A")).toEqual({ outcome: "written", version: "2" });
});

test("a missing or version 1 mount is named, and nothing is written there", async () => {
  await vault.root("POST", "sys/mounts/old", { type: "kv", options: { version: "1" } });
  for (const mount of ["old", "nowhere"]) {
    await expect((await connect({ mount })).save("a", "A")).rejects.toThrow("not a KV version 2 engine");
  }
  expect((await vault.root("GET", "old/data/a")).status).toBe(404);
});

test("a private CA is trusted through caFile, and a standby's redirect is followed", async () => {
  const ca = authority("Vault test CA");
  const { pem: cert, keyPem: key } = issue("localhost", ca, { names: ["localhost"] });
  const active = await listen(createTlsServer({ cert, key }), async ({ method, url, headers }, body) => {
    const { status, text } = await vault.direct(method, url, `${body}`, { "x-vault-token": headers["x-vault-token"] });
    return { status, body: Buffer.from(text) };
  });
  const url = `https://localhost:${active.port}`;
  const standby = await listen(createServer(), (request) => ({
    status: 307,
    headers: { location: url + request.url },
  }));
  onTestFinished(() => Promise.all([active.stop(), standby.stop()]));

  const [name, caFile] = [freshName(), join(scratch({ "ca.pem": ca.pem }), "ca.pem")];
  await expect((await connect({ url })).store.read(name)).rejects.toThrow("no trusted TLS connection");
  await (await connect({ url, caFile })).save(name, "A");
  await (await connect({ url: `http://127.0.0.1:${standby.port}`, caFile })).save(name, "B");
  expect(await vault.versions(name)).toEqual(["A", "B"]);
});

test("it logs in with a service account token that a real API server reviews", async () => {
  const cluster = await startKubernetes();
  onTestFinished(cluster.stop);
  const output = async (...args) => (await cluster.kubectl(args)).stdout;
  await output("create", "serviceaccount", "certcanon");
  const jwtFile = join(scratch({ jwt: await output("create", "token", "certcanon") }), "jwt");
  await vault.root("POST", "sys/auth/cluster", { type: "kubernetes" });
  await vault.root("POST", "auth/cluster/config", {
    kubernetes_host: cluster.url,
    kubernetes_ca_cert: readFileSync(cluster.caFile, "utf8"),
    token_reviewer_jwt: "admin-token",
    disable_local_ca_jwt: true,
  });
  await vault.root("POST", "auth/cluster/role/sync", {
    bound_service_account_names: ["certcanon"],
    bound_service_account_namespaces: ["default"],
    token_policies: ["certcanon"],
  });
  const settings = { token: undefined, role: "sync", authMount: "cluster", jwtFile };
  const logins = () => vault.calls.filter(({ url }) => url.endsWith("/login")).length;

  const { store, save } = await connect(settings);
  await Promise.all(["tls/x", "tls/y", "tls/z"].map((name) => save(name, "A")));
  expect(await vault.current("tls/z")).toBe("A");
  expect(logins()).toBe(1);

  await vault.root("POST", "sys/leases/revoke-prefix/auth/cluster", { sync: true });
  await Promise.all(["tls/x", "tls/y", "tls/z"].map((name) => save(name, "B")));
  expect(await vault.current("tls/z")).toBe("B");
  expect(logins()).toBe(2);

  await expect(store.read("elsewhere")).rejects.toThrow("was denied");
  const liveLogins = async () =>
    (await vault.root("GET", "sys/leases/lookup/auth/cluster/login?list=true")).json.data?.keys ?? [];
  expect(await liveLogins()).toHaveLength(1);
  await store.close();
  expect(await liveLogins()).toEqual([]);

  await vault.root("POST", "auth/cluster/role/sync", { token_period: "2s" });
  const daemon = await connect(settings, { isDaemon: true });
  vault.reset();
  await daemon.store.read("tls/x");
  await eventually(() => renewals().length >= 3);
  expect(textOf(await daemon.store.read("tls/x"))).toBe("B");
  expect(logins()).toBe(1);
  await daemon.store.close();

  await expect((await connect({ ...settings, role: "other" })).store.read("tls/x")).rejects.toThrow("as role other");
});
