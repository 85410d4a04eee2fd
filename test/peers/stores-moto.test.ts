import { S3 } from "@aws-sdk/client-s3";
import { SecretsManager } from "@aws-sdk/client-secrets-manager";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { acceptedContract } from "../stores/accepted-contract.ts";
import { freshName, storeContract, storeTools, textOf } from "../stores/contract.ts";
import { versionContract } from "../stores/version-contract.ts";
import { fakeProxy, portIn } from "../support/fakes/proxy.ts";
import { relay } from "../support/fakes/relay.ts";
import { startMoto } from "./support/servers.ts";

const moto = await startMoto();
afterAll(moto.stop);

describe("Secrets Manager", () => {
  const client = new SecretsManager({ endpoint: moto.url });
  const get = (input) =>
    client.getSecretValue(input).then(
      ({ SecretString }) => SecretString,
      () => undefined,
    );
  const server = {
    config: { type: "aws", endpoint: moto.url },
    put: (name, SecretString) =>
      client
        .createSecret({ Name: name, SecretString })
        .catch(() => client.putSecretValue({ SecretId: name, SecretString })),
    current: (SecretId) => get({ SecretId, VersionStage: "AWSCURRENT" }),
    async versions(SecretId) {
      const { Versions } = await client.listSecretVersionIds({ SecretId, IncludeDeprecated: true });
      return Promise.all(Versions.map(({ VersionId }) => get({ SecretId, VersionId })));
    },
  };
  const connect = storeTools(() => server);
  storeContract(() => server);
  acceptedContract(() => server);
  versionContract(() => server);

  test("a secret that Terraform created empty is written into, and keeps its tags", async () => {
    const [{ store, save }, name] = [await connect({ create: { tags: { ours: "1" } } }), freshName()];
    const Tags = [{ Key: "theirs", Value: "1" }];
    await client.createSecret({ Name: name, Tags });
    expect((await save(name, "A")).outcome).toBe("written");
    expect(textOf((await store.changes.peek([name])).get(name))).toBe("A");
    expect((await client.describeSecret({ SecretId: name })).Tags).toEqual(Tags);
  });

  test("a peek follows a moved label, and leaves out a deleted secret, which reads as blocked", async () => {
    const [{ store, save }, moved, deleted] = [await connect(), freshName(), freshName()];
    for (const name of [moved, deleted]) await server.put(name, "old");
    await save(moved, "new", true);
    await client.deleteSecret({ SecretId: deleted });
    const seen = await store.changes.peek([moved, deleted, "missing"]);
    expect([...seen.keys()]).toEqual([moved, "missing"]);
    expect(textOf(seen.get(moved))).toBe("new");
    expect(seen.get("missing")).toEqual({ state: "absent" });
    expect((await store.read(deleted)).state).toBe("blocked");
  });

  test("a binary secret stays binary in place", async () => {
    const [{ save }, name] = [await connect(), freshName()];
    await client.createSecret({ Name: name, SecretBinary: Buffer.from([0xff, 0]) });
    await save(name, "new", true);
    const { SecretBinary } = await client.getSecretValue({ SecretId: name, VersionStage: "AWSCURRENT" });
    expect(`${Buffer.from(SecretBinary)}`).toBe("new");
  });

  test("`roleArn` writes in the role's account", async () => {
    const role = { roleArn: "arn:aws:iam::111122223333:role/certcanon", externalId: "shared-word" };
    const [{ store, save }, name] = [await connect(role), freshName()];
    await save(name, "A");
    expect((await store.read(name)).arn).toContain(":111122223333:");
    expect(await server.current(name)).toBeUndefined();
  });
});

describe("S3", async () => {
  const client = new S3({ endpoint: moto.url, forcePathStyle: true });
  const front = await relay(moto.url, {
    classify: ({ url }) => ({ operation: url.includes("list-type") ? "list" : "get" }),
  });
  afterAll(front.stop);
  Object.assign(front, { config: { type: "s3", bucket: "drops", settleSeconds: 0, endpoint: front.url } });
  const connect = storeTools(() => front);
  await client.createBucket({ Bucket: "drops" });
  const upload = (objects) =>
    Promise.all(
      Object.entries(objects).map(([Key, body]) => client.putObject({ Bucket: "drops", Key, Body: Buffer.from(body) })),
    );
  const filesOf = (drop) => Object.fromEntries(drop.files.map(({ name, bytes }) => [name, `${bytes}`]));
  const nothing = () => false;

  test("a prefix is a folder, and a key is one file", async () => {
    await upload({
      "ca/shop/": "",
      "ca/shop/a b#?.crt": "A",
      "ca/shop/old/b": "B",
      "ca/shop/.tmp": "",
      "ca/shop2/c": "C",
    });
    await upload({ "ca/shop/skip.bak": "", "ca/one.pem": "D" });
    const { store } = await connect();
    const folder = await store.files.readDrop("ca/shop", (path) => path === "skip.bak");
    expect(filesOf(folder)).toEqual({ "a b#?.crt": "A", "old/b": "B" });
    expect(filesOf(await store.files.readDrop("ca/one.pem", nothing))).toEqual({ "one.pem": "D" });
    expect(await store.files.readDrop("ca/sho", nothing)).toEqual(undefined);
    expect(await store.read("ca/sho")).toEqual({ state: "absent" });
    expect((await store.list("ca/")).sort()).toEqual(["ca/one.pem", "ca/shop/", "ca/shop2/"]);
    expect(textOf(await store.read("ca/one.pem"))).toBe("D");
  });

  test("a bucket is reached through a proxy", async () => {
    const proxy = await fakeProxy({ "127.0.0.1": { port: portIn(moto.url) } });
    onTestFinished(proxy.stop);
    onTestFinished(vi.unstubAllEnvs);
    await upload({ proxied: "A" });
    vi.stubEnv("http_proxy", proxy.url);
    expect(textOf(await (await connect()).store.read("proxied"))).toBe("A");
    expect(proxy.seen).toEqual([new URL(front.url).host]);
  });

  test("the whole bucket can be the folder", async () => {
    await client.createBucket({ Bucket: "small" });
    await client.putObject({ Bucket: "small", Key: "a.pem", Body: "A" });
    expect(filesOf(await (await connect({ bucket: "small" })).store.files.readDrop("", nothing))).toEqual({
      "a.pem": "A",
    });
  });

  test("a folder that changes while it is read is read again", async () => {
    await upload({ "live/cert": "old", "live/key": "old" });
    front.after = async ({ url }) => {
      if (!url.includes("list-type")) return;
      front.heal();
      await upload({ "live/key": "new", "live/chain": "new" });
    };
    const drop = await (await connect()).store.files.readDrop("live", nothing);
    expect(filesOf(drop)).toEqual({ cert: "old", chain: "new", key: "new" });
  });

  test("a folder is not read while an upload is under way", async () => {
    await upload({ "uploading/cert": "leaf" });
    async function sleep(ms) {
      await upload({ "uploading/key": "key" });
      await new Promise((wake) => setTimeout(wake, ms));
    }
    const { store } = await connect({ settleSeconds: 1 }, { sleep });
    expect(filesOf(await store.files.readDrop("uploading", nothing))).toEqual({ cert: "leaf", key: "key" });
  });

  test("lists are paged, and too many or too large objects are refused", async () => {
    for (let index = 0; index < 1001; index++) await upload({ [`many/${index}`]: "A" });
    await upload({ huge: Buffer.alloc(17 * 1024 * 1024) });
    const { store } = await connect();
    expect(await store.list("many/")).toHaveLength(1001);
    for (const name of ["many", "huge"]) {
      await expect(store.files.readDrop(name, nothing)).rejects.toMatchObject({ code: "too_large" });
    }
  });

  test("a missing bucket and a missing permission are named, and nothing is written", async () => {
    await upload({ "kept/a": "A" });
    await expect((await connect({ bucket: "nowhere" })).store.files.readDrop("a", nothing)).rejects.toThrow(
      "no such bucket",
    );
    const { store, save } = await connect();
    await expect(save("kept/a", "B")).rejects.toMatchObject({ code: "unstorable" });
    front.inject("deny", 1);
    expect(filesOf(await store.files.readDrop("kept", nothing))).toEqual({ a: "A" });
    front.deny("list");
    await expect(store.files.readDrop("kept", nothing)).rejects.toThrow("grant s3:ListBucket on the bucket drops");
  });
});
