// The Kubernetes store across namespaces, against a real API server.
import { once } from "node:events";
import { createServer } from "node:http";
import { connect as dial } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { afterAll, afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { parseSelector } from "../../src/stores/kubernetes/selector.ts";
import { PartialListing } from "../../src/stores/partial-listing.ts";
import { open, textOf, writeOver } from "../stores/contract.ts";
import { scratch, writeFiles } from "../support/cli.ts";
import { eventually } from "../support/daemon.ts";
import { linkTo, objectsOf } from "./support/cluster.ts";
import { startKubernetes } from "./support/servers.ts";

const server = await startKubernetes();
afterAll(server.stop);
afterEach(vi.unstubAllEnvs);
const { putNamespace, putSecret, putConfigMap, terminate, get, remove } = objectsOf(server);
const kubectl = async (line) => (await server.kubectl(line.split(" "))).stdout;
const VALUE = { value: "A" };
const NEXT_KEY = { "cert-manager.io/next-private-key": "true" };

async function connect(options = {}) {
  const link = await linkTo(server);
  const store = await open({ type: "kubernetes", endpoint: link.url, namespace: "*", ...options });
  onTestFinished(async () => {
    await store.close?.();
    link.stop();
  });
  const save = async (name, text) => writeOver(store, "kubernetes", name, await store.read(name), text);
  return { store, link, save };
}

/** Resolves once the watch is open. */
async function listen({ store, link }, target) {
  const listener = { onChange: vi.fn(), onError: vi.fn() };
  const end = store.changes.watch(target, listener);
  await store.list(target.name);
  await eventually(() => expect(link.openWatches()).toBeGreaterThan(0));
  const heard = (count) => eventually(() => expect(listener.onChange).toHaveBeenCalledTimes(count));
  return { ...listener, end, heard };
}

test("a ConfigMap's companion keeps no delivery with a private key, and only a search for keys lists it", async () => {
  await putNamespace("marked");
  const { store } = await connect({ kind: "configmap" });
  const { accepted } = store.marks;
  await putConfigMap("marked/ca", { data: { value: "good" } });
  await accepted.write("marked/ca", { value: await store.read("marked/ca"), note: "" }, undefined);
  await putConfigMap("marked/ca", { data: { value: "-----BEGIN PRIVATE KEY-----" } });
  const delivery = await store.read("marked/ca");
  const mark = await accepted.read("marked/ca", delivery);
  expect(await accepted.write("marked/ca", { value: mark.value, delivery, note: "" }, mark)).toBe(true);
  const { data } = await get("configmaps", "marked/ca.certcanon-accepted");
  expect(data).toEqual({ mark: `1_${mark.version}_${delivery.version}_`, "accepted.value": "good" });
  expect(await store.list("marked/")).toEqual(["marked/ca"]);
  expect(await store.list("marked/", { withDeleted: true })).toEqual(["marked/ca", "marked/ca.certcanon-accepted"]);
});

describe("listing", async () => {
  await putNamespace("list-a", { team: "list" });
  await putNamespace("list-b", { team: "list" });
  await putNamespace("list-c");
  const tls = { type: "kubernetes.io/tls", labels: { export: "list" } };
  for (const name of ["list-a/tls", "list-c/tls"]) await putSecret(name, { "tls.crt": "", "tls.key": "" }, tls);
  await putSecret("list-b/opaque", VALUE);
  await putSecret("list-a/tls-x7k2p", { "tls.key": "" }, { labels: { ...NEXT_KEY, export: "list" } });
  await putSecret("list-a/sh.helm.release.v1.app.v1", { release: "" }, { type: "helm.sh/release.v1" });

  test.each([
    [{}, "list-", ["list-a/tls", "list-b/opaque", "list-c/tls"]],
    [{}, "list-b/", ["list-b/opaque"]],
    [{}, "../x/", []],
    [{ selector: "export=list" }, "", ["list-a/tls", "list-c/tls"]],
    [{ types: ["kubernetes.io/tls"] }, "list-", ["list-a/tls", "list-c/tls"]],
    [{ types: ["Opaque", "example.test/none"] }, "list-", ["list-b/opaque"]],
    [{ namespace: undefined, namespaceSelector: "team=list" }, "", ["list-a/tls", "list-b/opaque"]],
    [{ namespace: ["list-b", "list-c"] }, "", ["list-b/opaque", "list-c/tls"]],
    [{ namespace: ["list-b", "list-c"], namespaceSelector: "team=list" }, "", ["list-b/opaque"]],
    [{ namespace: "list-a" }, "t", ["tls"]],
  ])("%j lists %j", async (options, prefix, names) => {
    const { store, link } = await connect(options);
    expect(await store.list(prefix)).toEqual(names);
    expect(link.calls.map(({ text }) => text).join()).not.toContain('"data"');
  });

  test("copies in namespaces that a selector does not choose are found", async () => {
    const { store } = await connect({ namespaceSelector: "team=list" });
    expect(await store.namespaces.list()).toEqual(["list-a", "list-b"]);
    expect(await store.namespaces.listUnchosen("tls")).toEqual(["list-c/tls"]);
  });

  test("a list of namespaces needs no call, and reaches no other", async () => {
    const { store, link } = await connect({ namespace: ["list-a"] });
    expect(await store.namespaces.list()).toEqual(["list-a"]);
    await expect(store.read("list-c/tls")).rejects.toThrow("namespace list-c is not in this store's list");
    await expect(store.read("tls")).rejects.toThrow("use NAMESPACE/NAME");
    expect(link.calls).toEqual([]);
  });

  test("a store of one namespace neither peeks nor watches unless it is asked to", async () => {
    const { store, link } = await connect({ namespace: "list-b" });
    await store.list("");
    expect(link.calls.map(({ url }) => url)).toEqual(["/api/v1/namespaces/list-b/secrets?limit=500"]);
    expect(store).not.toHaveProperty("peek");
    expect(store).not.toHaveProperty("watch");
  });

  test("a denied namespace is named, and hides no other", async () => {
    await kubectl("-n list-a create serviceaccount app");
    await kubectl("-n list-a create role app --resource=secrets --verb=list");
    await kubectl("-n list-a create rolebinding app --role=app --serviceaccount=list-a:app");
    vi.stubEnv("KUBECONFIG", server.kubeconfig("app", (await kubectl("-n list-a create token app")).trim()));
    const { store } = await connect({ endpoint: undefined, namespace: ["list-a", "list-b"] });
    const error = await store.list("").catch((thrown) => thrown);
    expect(error).toBeInstanceOf(PartialListing);
    expect(error).toMatchObject({ names: ["list-a/tls"], unlisted: ["list-b/"] });
    expect(error.message).toContain('grant the verb "list" on secrets in namespace list-b');
  });
});

test("selectors mean here what they mean to the server", async () => {
  await putNamespace("labels");
  const labelSets = [{}, { a: "" }, { a: "1" }, { a: "x", "example.test/b": "y" }, { a: "10", in: "in" }];
  for (const [index, labels] of labelSets.entries()) await putSecret(`labels/s${index}`, VALUE, { labels });
  const selectors = [
    ...["a", "!a", "! a", "a=", "a=1", " a == x ", "a!=1", "a!=", "a in (1, x)", "a in(1)", "a notin (1,x)", "a in ()"],
    ...["a in (x,)", "a>1", "a<10", "a,example.test/b=y", "a in (1,10),!in", "constructor", "toString!=a"],
    ...["a=1,", "a: 1", "a in 1", "a=x y", "a>x", "a=(1)", "!a=1", "-a", "a=*"],
  ];
  for (const selector of selectors) {
    const query = new URLSearchParams({ labelSelector: selector });
    const { json } = await server.call("GET", `/api/v1/namespaces/labels/secrets?${query}`);
    const isSelected = parseSelector(selector);
    const ours = isSelected && labelSets.flatMap((labels, index) => (isSelected(labels) ? `s${index}` : []));
    expect(ours, selector).toEqual(json.items?.map(({ metadata }) => metadata.name));
  }
});

test("a ConfigMap gets text in data and bytes in binaryData, and keeps others' keys where they are", async () => {
  await putNamespace("maps");
  const { store, save } = await connect({ kind: "configmap", create: { tags: { team: "pki" } } });
  await save("maps/ca", "é\r\n");
  await putConfigMap("maps/ca", { binaryData: { theirs: btoa("text") } });
  const base = await store.read("maps/ca");
  const content = new Map([...base.content, ["ca.der", { bytes: Buffer.from([0x30, 0x82]) }]]);
  await store.write("maps/ca", { base, content });
  const { data, binaryData, metadata } = await get("configmaps", "maps/ca");
  expect(data).toEqual({ value: "é\r\n" });
  expect(binaryData).toEqual({ theirs: btoa("text"), "ca.der": "MII=" });
  expect(metadata.labels).toEqual({ team: "pki", "app.kubernetes.io/managed-by": "certcanon" });
  expect((await store.read("maps/ca")).content).toEqual(content);
  expect(await store.write("maps/ca", { base, content })).toEqual({ outcome: "conflict" });
});

test("a terminating namespace is named as such", async () => {
  await putNamespace("ending");
  await terminate("ending");
  await expect((await connect()).save("ending/a", "A")).rejects.toThrow("namespace ending is terminating");
});

test("a hold outlasts a write, and is cleared without touching the value", async () => {
  const { store, save } = await connect({ namespace: "default" });
  const hold = async () => store.marks.readHold("held", await store.read("held"));
  await save("held", "A");
  expect(await hold()).toBeUndefined();
  await store.marks.writeHold("held", "abc-1");
  await save("held", "B");
  expect(await hold()).toBe("abc-1");
  await store.marks.writeHold("held", undefined);
  expect(await hold()).toBeUndefined();
  expect(textOf(await store.read("held"))).toBe("B");
});

describe("peek", async () => {
  await putNamespace("peek");
  const names = Array.from({ length: 400 }, (_, index) => `peek/m${1000 + index}`);
  for (let at = 0; at < names.length; at += 50) {
    await Promise.all(names.slice(at, at + 50).map((name) => putConfigMap(name, { data: { value: name } })));
  }

  test("the batches of a pass share one listing, and the next pass sees a change", async () => {
    const { store, link } = await connect({ kind: "configmap" });
    for (const batch of [names.slice(200, 300), names.slice(0, 100), names.slice(300), names.slice(100, 200)]) {
      expect([...(await store.changes.peek(batch)).values()].map(textOf)).toEqual(batch);
    }
    // Four pages of 100. The first batch passed over two of them, which are fetched again.
    expect(link.calls).toHaveLength(6);
    await putConfigMap(names[399], { data: { value: "new" } });
    expect(textOf((await store.changes.peek(names.slice(300))).get(names[399]))).toBe("new");
  });

  test("a few names do not cost a listing of many", async () => {
    const { store, link } = await connect({ kind: "configmap" });
    expect(await store.changes.peek(names.slice(-3))).toEqual(new Map());
    expect(link.calls).toHaveLength(0);
    await store.changes.peek(names.slice(-5));
    expect(link.calls).toHaveLength(1);
  });

  test("copies of one name are fetched in one call, without anybody else's values", async () => {
    const copies = [..."abcd"].map((letter) => `copy-${letter}/copy`);
    for (const name of copies) {
      await putNamespace(name.split("/")[0]);
      await putSecret(name, VALUE);
    }
    const { store, link } = await connect();
    expect([...(await store.changes.peek(copies)).keys()]).toEqual(copies);
    expect(link.calls).toHaveLength(1);
    expect(JSON.parse(link.calls[0].text).items).toHaveLength(4);
  });
});

describe("watch", () => {
  test("a name hears of every change, and a pattern only of matches that come and go", async () => {
    await putNamespace("watch");
    const connection = await connect({ selector: "export=watch" });
    const pattern = await listen(connection, { name: "watch/", patternDepth: 0 });
    const named = await listen(connection, { name: "watch/a" });
    const labels = { export: "watch" };
    const steps = [
      [() => putSecret("watch/a", VALUE), 0],
      [() => putSecret("watch/a", VALUE, { labels }), 1],
      [() => putSecret("watch/a", { value: "B" }), 1],
      [() => remove("secrets", "watch/a"), 2],
    ];
    for (const [index, [change, listings]] of steps.entries()) {
      await putSecret(`watch/next-${index}`, VALUE, { labels: { ...labels, ...NEXT_KEY } });
      await putSecret(`default/elsewhere-${index}`, VALUE, { labels });
      await change();
      await named.heard(index + 1);
      expect(pattern.onChange).toHaveBeenCalledTimes(listings);
    }
    const watches = connection.link.calls.filter(({ isWatch }) => isWatch);
    expect(watches).toHaveLength(1);
    expect(watches[0].text).not.toContain('"data"');
    named.end();
    pattern.end();
    await eventually(() => expect(connection.link.openWatches()).toBe(0));
  });

  test("a namespace that is chosen or dropped is told of, to patterns too", async () => {
    const connection = await connect({ namespaceSelector: "trust=watch" });
    const namespaces = await listen(connection, { name: "", namespaces: true });
    const pattern = await listen(connection, { name: "", patternDepth: 1 });
    for (const [index, trust] of ["watch", null].entries()) {
      await putNamespace("chosen", { trust });
      await namespaces.heard(index + 1);
      await pattern.heard(index + 1);
    }
  });

  test("the listing that a watch asks for costs no call, and is what the server would give", async () => {
    const connection = await connect({ namespaceSelector: "team=list", selector: "export=list" });
    const { store, link } = connection;
    await listen(connection, { name: "", patternDepth: 1 });
    const listings = () => link.calls.filter(({ isWatch }) => !isWatch).length;
    const before = listings();
    const remembered = await store.list("", { mayBeStale: true });
    expect(listings()).toBe(before);
    expect(remembered).toEqual(["list-a/tls"]);
    expect(await store.list("")).toEqual(remembered);
    expect(listings()).toBeGreaterThan(before);
  });

  test("a watch that the server ends goes on from where it was, with no new listing", async () => {
    const connection = await connect({ namespace: "default", watch: true });
    const named = await listen(connection, { name: "resumed" });
    const release = connection.link.holdWatches();
    connection.link.calls.length = 0;
    await putSecret("default/resumed", VALUE);
    release();
    await named.heard(1);
    expect(connection.link.calls.filter(({ isWatch }) => !isWatch)).toEqual([]);
    expect(named.onError).not.toHaveBeenCalled();
  });

  test("after a silence it reports, and tells only of what may have changed", async () => {
    for (const name of ["same", "edited", "deleted"]) await putSecret(`default/${name}`, VALUE);
    const connection = await connect({ namespace: ["default"], timeoutSeconds: 2 });
    const same = await listen(connection, { name: "default/same" });
    const edited = await listen(connection, { name: "default/edited" });
    const deleted = await listen(connection, { name: "default/deleted" });
    connection.link.silenceWatches();
    await putSecret("default/edited", { value: "B" });
    await remove("secrets", "default/deleted");
    await edited.heard(1);
    await deleted.heard(1);
    expect(same.onChange).not.toHaveBeenCalled();
    expect(same.onError).toHaveBeenCalledWith(expect.stringContaining("watch secrets went silent"));
  });

  test("a reload keeps the watch, unless the kubeconfig now names another namespace", async () => {
    const link = await linkTo(server);
    onTestFinished(link.stop);
    await putNamespace("moved");
    vi.stubEnv("KUBECONFIG", server.kubeconfig("moving", "admin-token", "default", link.url));
    const { store } = await connect({ endpoint: undefined, namespace: undefined, watch: true });
    const named = await listen({ store, link }, { name: "followed" });
    await store.reload();
    server.kubeconfig("moving", "admin-token", "moved", link.url);
    await store.reload();
    await named.heard(1);
    await putSecret("moved/followed", VALUE);
    await named.heard(2);
    expect(link.calls.filter(({ isWatch }) => isWatch)).toHaveLength(2);
    await eventually(() => expect(link.openWatches()).toBe(1));
  });
});

test("a kubeconfig's tokenFile is found beside it, and read again when it is replaced", async () => {
  const kubeconfig = {
    "current-context": "c",
    clusters: [{ name: "c", cluster: { server: server.url, "certificate-authority": server.caFile } }],
    users: [{ name: "u", user: { tokenFile: "token" } }],
    contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
  };
  const folder = scratch({ config: JSON.stringify(kubeconfig) });
  vi.stubEnv("KUBECONFIG", join(folder, "config"));
  const { store } = await connect({ endpoint: undefined, namespace: undefined });
  await expect(store.read("none")).rejects.toThrow(/tokenFile .*token cannot be read \(ENOENT\)/);
  writeFiles(folder, { token: "expired" });
  await expect(store.read("none")).rejects.toThrow("did not accept the credentials");
  writeFiles(folder, { token: "admin-token\r\n" });
  expect(await store.read("none")).toEqual({ state: "absent" });
});

test("calls and watches go through HTTPS_PROXY with the cluster's CA, unless NO_PROXY exempts it", async () => {
  const { host, hostname, port } = new URL(server.url);
  const tunnels = [];
  const proxy = createServer().on("connect", ({ url }, socket) => {
    tunnels.push(url);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, dial(Number(port), hostname), socket, () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close());
  vi.stubEnv("KUBECONFIG", server.admin);
  vi.stubEnv("https_proxy", `http://127.0.0.1:${proxy.address().port}`);
  const { store, save } = await connect({ endpoint: undefined, namespace: undefined, watch: true });
  vi.stubEnv("no_proxy", "127.0.0.0/8");
  await save("proxied", "A");
  expect(tunnels).toEqual([]);

  vi.stubEnv("no_proxy", "example.test");
  const onChange = vi.fn();
  store.changes.watch({ name: "proxied" }, { onChange, onError: expect.fail });
  await save("proxied", "B");
  await eventually(() => expect(onChange).toHaveBeenCalled());
  expect(new Set(tunnels)).toEqual(new Set([host]));
});
