// Which cluster a store reaches, as whom, and what it makes of that cluster's refusals.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { storeEntry, storeOptions } from "../../src/stores/registry.ts";
import { scratch, writeFiles } from "../support/cli.ts";
import { listen } from "../support/fakes/control.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { open, writeOver } from "./contract.ts";

const NOT_FOUND = { status: 404, body: { kind: "Status", code: 404 } };
let answer = (_request) => NOT_FOUND;
let seen = [];
const { port, stop } = await listen(createServer(), (request) => {
  seen.push(`${request.url.replace("/api/v1/namespaces", "")} ${request.headers.authorization}`);
  return answer(request);
});
afterAll(stop);
afterEach(() => {
  vi.unstubAllEnvs();
  answer = () => NOT_FOUND;
  seen = [];
});

/** A kubeconfig whose cluster is a path of the test's server. All name their cluster and their user alike. */
const kubeconfig = (name, user = { token: name }, shared = "") =>
  JSON.stringify({
    "current-context": name,
    contexts: [{ name, context: { cluster: shared || name, user: shared || name, namespace: "web" } }],
    clusters: [{ name: shared || name, cluster: { server: `http://127.0.0.1:${port}/${name}` } }],
    users: [{ name: shared || name, user }],
  });

function openWith(files, order, options = {}) {
  const folder = scratch(files);
  vi.stubEnv("KUBECONFIG", order.map((file) => join(folder, file)).join(delimiter));
  return open({ type: "kubernetes", ...options });
}

const FILES = { staging: kubeconfig("staging"), prod: kubeconfig("prod"), empty: "", broken: "token: [SECRET" };

test.each([
  [["staging", "prod"], {}, "staging"],
  [["prod", "staging"], {}, "prod"],
  [["missing", "empty", "staging", "staging", "prod"], {}, "staging"],
  [["staging", "prod"], { context: "prod" }, "prod"],
])("KUBECONFIG=%j with %j reaches %s", async (order, options, cluster) => {
  await (await openWith(FILES, order, options)).read("tls");
  expect(seen).toEqual([`/${cluster}/web/secrets/tls Bearer ${cluster}`]);
});

test("of two clusters or users of one name, the first file's is used", async () => {
  const files = { a: kubeconfig("a", undefined, "default"), b: kubeconfig("b", undefined, "default") };
  await (await openWith(files, ["a", "b"], { context: "b" })).read("tls");
  expect(seen).toEqual(["/a/web/secrets/tls Bearer a"]);
});

test.each([
  [["missing"], {}, "no file that KUBECONFIG names exists"],
  [["empty"], {}, "no current-context"],
  [["staging"], { context: "prod" }, 'no context "prod"'],
  [["broken", "prod"], {}, /^the kubeconfig \S+broken cannot be read \(\w+\); check that file$/],
])("KUBECONFIG=%j with %j reaches no cluster", async (order, options, message) => {
  await expect(openWith(FILES, order, options)).rejects.toThrow(message);
});

test("two contexts are two backends", () => {
  const backendOf = (context) => storeEntry("k", storeOptions.parse({ type: "kubernetes", context }), ".").backend;
  expect(backendOf("staging")).not.toBe(backendOf("prod"));
});

test("a plugin is told of the cluster, runs once for many calls, and runs again after a 401", async () => {
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "sh", provideClusterInfo: true };
  const log = join(scratch(), "log");
  const script = `echo "$KUBERNETES_EXEC_INFO" >> "$LOG"; printf '{"status":{"token":"t%d"}}' $(wc -l < "$LOG")`;
  const user = { exec: { ...exec, args: ["-c", script], env: [{ name: "LOG", value: log }] } };
  const store = await openWith({ config: kubeconfig("eks", user) }, ["config"]);
  const readThree = () => Promise.all(["a", "b", "c"].map((name) => store.read(name)));
  const runs = () => readFileSync(log, "utf8").trim().split("\n");

  await readThree();
  await readThree();
  const spec = { interactive: false, cluster: { server: `http://127.0.0.1:${port}/eks` } };
  expect(runs().map((line) => JSON.parse(line))).toEqual([
    { apiVersion: exec.apiVersion, kind: "ExecCredential", spec },
  ]);

  answer = ({ headers }) => (headers.authorization === "Bearer t1" ? { status: 401, body: {} } : NOT_FOUND);
  expect(await readThree()).toEqual(Array(3).fill({ state: "absent" }));
  expect(runs()).toHaveLength(2);

  answer = () => ({ status: 401, body: {} });
  await expect(store.read("a")).rejects.toThrow("did not accept the credentials");
  expect(runs()).toHaveLength(3);
});

test("a plugin that fails is named, and its output is not", async () => {
  const exec = { command: "sh", args: ["-c", "echo SECRET >&2; exit 3"] };
  const store = await openWith({ config: kubeconfig("eks", { exec }) }, ["config"]);
  await expect(store.read("a")).rejects.toThrow(/^the kubeconfig's plugin sh failed \(exit status 3\); [a-z ]+$/);
});

test("a tokenFile is found beside its kubeconfig, and read for each call", async () => {
  const folder = scratch({ config: kubeconfig("k", { tokenFile: "token" }), token: "first\n" });
  vi.stubEnv("KUBECONFIG", join(folder, "config"));
  const store = await open({ type: "kubernetes" });
  await store.read("a");
  writeFiles(folder, { token: "second" });
  await store.read("a");
  expect(seen.map((line) => line.split(" ").at(-1))).toEqual(["first", "second"]);
});

test.each([
  [
    422,
    `secrets "a" is forbidden: ValidatingAdmissionPolicy 'owners' with binding 'b' denied request: SECRET`,
    "owners",
  ],
  [400, 'admission webhook "policy.example.test" denied the request: SECRET', "policy.example.test"],
  [500, 'Internal error occurred: failed calling webhook "policy.example.test": SECRET', "policy.example.test"],
])("admission control that answers %i is named", async (status, message, name) => {
  const store = await openWith(FILES, ["prod"]);
  answer = () => ({ status, body: { kind: "Status", code: status, message } });
  const error = await writeOver(store, "kubernetes", "a", { state: "absent" }, "A").catch((thrown) => thrown);
  expect(error.message).toMatch(new RegExp(`(ValidatingAdmissionPolicy|admission webhook) ${name}`));
  expect(error.message).not.toContain("SECRET");
});

test("a 429 is waited out for as long as its Retry-After says", async ({ onTestFinished }) => {
  const cluster = await fakeKubernetes();
  onTestFinished(cluster.stop);
  const pauses = [];
  const store = await open(cluster.config, { sleep: async (ms) => pauses.push(ms) });
  cluster.throttle(2);
  await store.read("a");
  expect(pauses).toEqual([1000, 1000]);
});
