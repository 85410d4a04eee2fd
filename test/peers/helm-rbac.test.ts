import { describe, expect, test } from "vitest";
import { markPartOf } from "../../src/sync/destinations/identity.ts";
import { permissions, render } from "./helm/chart.ts";
import { configOf, DAEMON, expectValid, stores } from "./helm/configs.ts";

/** `expected` has the permissions in each namespace, and under `cluster` those of a ClusterRole. */
async function expectGrants(values, expected) {
  const { all, pod, configText } = await render(values);
  await expectValid(configText);
  const roles = [...all("Role"), ...all("ClusterRole")];
  const granted = roles.map(({ metadata, rules }) => [metadata.namespace ?? "cluster", permissions(rules)]);
  expect(Object.fromEntries(granted)).toEqual(expected);
  expect(pod.spec.automountServiceAccountToken).toBe(granted.length > 0);
}

const readAndWrite = (...names) => ["get", "update"].flatMap((verb) => names.map((name) => `${verb} secrets ${name}`));

describe("RBAC", () => {
  const LEASE = ["create leases *", "get leases certcanon-aws", "update leases certcanon-aws"];
  test.each([
    ["a store that nothing uses", configOf({}), {}],
    ["a source", configOf({ from: ["aws:raw", "web:raw#tls.crt"] }), { web: ["get secrets raw"] }],
    [
      "a destination",
      configOf({ to: [{ secret: "k8s:tls" }, { secret: "web:copy#bundle" }] }),
      {
        pki: ["create secrets *", "get secrets tls", "update secrets tls"],
        web: ["get secrets copy", "update secrets copy"],
      },
    ],
    [
      "a secret in place",
      configOf({ kind: "bundle", from: "k8s:ca#ca.crt", to: [{ secret: "k8s:ca#ca.crt" }] }),
      { pki: ["create secrets *", ...readAndWrite("ca", "ca.certcanon-accepted")] },
    ],
    [
      "a pattern's source",
      configOf({ name: "{name}", from: "web:raw-{name}", to: [{ secret: "aws:{name}" }] }),
      { web: ["get secrets *", "list secrets *"] },
    ],
    [
      "a pattern's destination",
      configOf({ name: "{name}", from: "aws:raw/{name}", to: [{ secret: "web:{name}" }] }),
      { web: ["get secrets *", "list secrets *", "update secrets *"] },
    ],
    [
      "passwords, roots and tokens",
      configOf(
        {
          passwords: ["env:P", "k8s:a#p"],
          trust: "k8s:b",
          to: [{ secret: "aws:tls", format: "pfx", password: "k8s:c" }],
        },
        {
          stores: {
            ...stores,
            vault: { type: "vault", url: "https://vault.test", token: "k8s:d" },
            pki: { type: "https", url: "https://vault.test/v1/pki", headers: { "X-Vault-Token": "k8s:h" } },
          },
          webhooks: { hook: { type: "token", secret: "k8s:e" } },
          notify: [{ type: "webhook", url: "k8s:f", secret: "k8s:g" }],
          outbox: false,
        },
      ),
      { pki: [..."abcdefgh"].map((name) => `get secrets ${name}`) },
    ],
    [
      "a list of receivers, and an outbox",
      configOf(
        {},
        {
          notify: [
            { type: "webhook", url: "https://hooks.test", secret: "k8s:a", headers: { "X-Token": "k8s:b#token" } },
            { type: "slack", url: "k8s:c" },
            { type: "terraform", url: "https://tfe.test", workspace: "ws-123", token: "k8s:d" },
            { type: "command", run: ["true"] },
          ],
          outbox: "web:outbox",
        },
      ),
      { pki: [..."abcd"].map((name) => `get secrets ${name}`), web: ["get secrets outbox", "update secrets outbox"] },
    ],
    ["the lock", configOf({}, { lock: "kubernetes" }), { pki: LEASE }],
    ["a lock elsewhere", configOf({}, { lock: { type: "kubernetes", namespace: "locks" } }), { locks: LEASE }],
  ])("for %s", (_, config, expected) => expectGrants({ config }, expected));

  test("for two syncs that keep fields of one secret in place", () => {
    const leaf = { "tls.key": "private_key", "tls.crt": "fullchain" };
    const syncs = [
      { name: "leaf", from: "web:tls", to: [{ secret: "web:tls", fields: leaf }] },
      { name: "cas", kind: "bundle", from: "web:tls#ca.crt", to: [{ secret: "web:tls#ca.crt" }] },
    ];
    const parts = [Object.keys(leaf), ["ca.crt"]].map((fields) =>
      markPartOf({ slots: fields.map((field) => ({ field })) }),
    );
    const companions = ["", ...parts.map((part) => `-${part}`)].map((part) => `tls.certcanon-accepted${part}`);
    const web = ["create secrets *", ...readAndWrite("tls", ...companions)].sort();
    return expectGrants({ config: { stores, syncs } }, { web });
  });

  const notify = [{ type: "command", run: ["true"] }];
  test.each([{}, DAEMON, { shards: 2 }])("for the release's own outbox, with %j", async (mode) => {
    const values = { ...mode, config: configOf({}, { notify }) };
    await expectGrants(values, { pki: readAndWrite("certs-certcanon-outbox") });
    const secret = (await render(values)).one("Secret");
    expect(secret.metadata).toMatchObject({ namespace: "pki", name: "certs-certcanon-outbox" });
    expect(secret).not.toHaveProperty("data");
  });

  test("for the lock of an outbox that has no compare-and-swap", () => {
    const gcp = { type: "gcp", project: "acme" };
    const config = configOf({}, { stores: { ...stores, gcp }, notify, outbox: "gcp:outbox", lock: "kubernetes" });
    const ofOutbox = ["get", "update"].map((verb) => `${verb} leases certcanon-gcp-outbox`);
    return expectGrants({ config }, { pki: [...LEASE, ...ofOutbox].sort() });
  });

  test("can be left to others", async () => {
    const values = { rbac: { create: false }, serviceAccount: { create: false, name: "theirs" } };
    const { objects, pod } = await render({ ...values, config: configOf({ from: "k8s:raw" }) });
    expect(objects.map(({ kind }) => kind)).toEqual(["ConfigMap", "CronJob"]);
    expect(pod.spec).toMatchObject({ serviceAccountName: "theirs", automountServiceAccountToken: true });
  });

  test("a Vault login gets the token and no Role", async () => {
    const vault = { type: "vault", url: "https://vault.test", role: "certcanon" };
    const config = configOf({ from: "vault:raw" }, { stores: { ...stores, vault } });
    const { all, pod } = await render({ config });
    expect(all("Role")).toEqual([]);
    expect(pod.spec.automountServiceAccountToken).toBe(true);
    const overruled = await render({ config, automountServiceAccountToken: false });
    expect(overruled.pod.spec.automountServiceAccountToken).toBe(false);
  });
});

describe("RBAC of a store that is listed", () => {
  const using = (store, sync) => configOf(sync, { stores: { ...stores, k8s: { type: "kubernetes", ...store } } });
  const EXPORT = { name: "{ns}-{name}", from: "k8s:{ns}/{name}", to: [{ secret: "aws:{ns}/{name}" }] };
  const HAND_OUT = { kind: "bundle", to: [{ secret: "k8s:*/ca", fields: { "ca.crt": "bundle" } }] };
  const READ_ALL = ["get secrets *", "list secrets *", "watch secrets *"];
  const COPY = ["create secrets *", "get secrets ca", "list secrets *", "update secrets ca", "watch secrets *"];
  const NAMESPACES = ["list namespaces *", "watch namespaces *"];

  const cases = [
    ["a cluster's store that nothing uses", using({ namespace: "*" }, {}), {}],
    ["a pattern over the cluster", using({ namespace: "*" }, EXPORT), { cluster: READ_ALL }],
    [
      "a pattern over labelled namespaces",
      using({ namespaceSelector: "a=b" }, EXPORT),
      { cluster: [...READ_ALL, ...NAMESPACES].sort() },
    ],
    [
      "a ConfigMap in every namespace",
      using({ namespace: "*", kind: "configmap" }, HAND_OUT),
      { cluster: [...COPY.map((line) => line.replace("secrets", "configmaps")), ...NAMESPACES].sort() },
    ],
    ["a copy in each of a list", using({ namespace: ["a", "b"] }, HAND_OUT), { a: COPY, b: COPY }],
    [
      "a copy in the labelled ones of a list",
      using({ namespace: ["a"], namespaceSelector: "a=b" }, HAND_OUT),
      { a: COPY, cluster: NAMESPACES },
    ],
    [
      "one source in one of a list",
      using({ namespace: ["a", "b"] }, { from: "k8s:b/raw" }),
      { b: ["get secrets raw", "list secrets *", "watch secrets *"] },
    ],
    [
      "one destination in a cluster's store",
      using({ namespace: "*", create: false }, { to: [{ secret: "k8s:web/tls" }] }),
      { web: ["get secrets tls", "update secrets tls"], cluster: ["list secrets *", "watch secrets *"] },
    ],
    [
      "one namespace that is watched",
      using({ watch: true }, { from: "k8s:raw" }),
      { pki: ["get secrets raw", "list secrets *", "watch secrets *"] },
    ],
  ];

  test.each(cases)("for %s", (_, config, expected) => expectGrants({ ...DAEMON, config }, expected));

  test("a CronJob may not watch", () =>
    expectGrants(
      { config: using({ namespaceSelector: "a=b" }, EXPORT) },
      { cluster: ["get secrets *", "list namespaces *", "list secrets *"] },
    ));
});
