import { once } from "node:events";
import { createConnection, createServer } from "node:net";
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { crc32c } from "../../src/stores/gcp/crc32c.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { acceptedContract } from "./accepted-contract.ts";
import { earlierVersions, faultContract, storeContract, storeTools, textOf } from "./contract.ts";
import { versionContract } from "./version-contract.ts";

const gcp = await fakeGcp();
afterAll(gcp.stop);
beforeEach(() => gcp.reset());
const connect = storeTools(() => gcp);

storeContract(() => gcp);
versionContract(() => gcp, {
  permissions: { remove: "secretmanager.versions.destroy", hold: "secretmanager.secrets.update" },
  beyondSync: ["ListSecretVersions"],
});
acceptedContract(() => gcp, { permission: "secretmanager.secrets.update", idleCalls: 1 });
faultContract(() => gcp, {
  permissions: { read: "secretmanager.versions.access", write: "secretmanager.versions.add", list: "secrets.list" },
});

test("checksums are sent and checked", async () => {
  expect(crc32c(Buffer.from("123456789"))).toBe(0xe3069283);
  const { store, save } = await connect();
  await save("a", "123456789");
  expect(Number(gcp.writes().at(-1).input.payload.dataCrc32c)).toBe(0xe3069283);
  gcp.secrets.get("a").versions[0].data = Buffer.from("damaged");
  await expect(store.read("a")).rejects.toThrow("wrong checksum");
});

test("a stale `latest` makes no duplicate, even after a lost reply or in a new process", async () => {
  gcp.put("a", "old");
  const first = await connect();
  gcp.loseReplies();
  expect(await first.save("a", "new")).toEqual({ outcome: "unknown" });
  gcp.staleReads();
  expect(textOf(await first.store.read("a"))).toBe("new");

  const second = await connect();
  expect(await second.save("a", "new")).toEqual({ outcome: "conflict" });
  expect(textOf(await second.store.read("a"))).toBe("new");
  expect(gcp.versions("a")).toEqual(["old", "new"]);
});

test("a version that slips in is reported as overtaken, unless it equals ours", async () => {
  const { save } = await connect();
  gcp.put("a", "old");
  gcp.before = ({ write }) => write && ["theirs", "new"].map((value) => gcp.put("a", value));
  expect(await save("a", "new", true)).toEqual({ outcome: "written", version: "4", overtaken: ["2"] });
});

test("Terraform's empty secret is written without the right to create", async () => {
  const { save } = await connect();
  gcp.create("theirs");
  gcp.deny("CreateSecret");
  expect(await save("theirs", "A")).toEqual({ outcome: "written", version: "1" });
  await expect(save("missing", "A")).rejects.toThrow("grant secretmanager.secrets.create");
});

test("new secrets get labels, and a KMS key for each location", async () => {
  const create = { tags: { team: "web" }, kmsKeyId: "locations/{location}/key", locations: ["us-east1", "us-west1"] };
  await (await connect({ create })).save("a", "A");
  const replicas = create.locations.map((location) => ({
    location,
    customerManagedEncryption: { kmsKeyName: `locations/${location}/key` },
  }));
  expect(gcp.secrets.get("a").settings).toMatchObject({
    labels: create.tags,
    replication: { userManaged: { replicas } },
  });
});

test("regional secrets live under their location", async () => {
  const { store, save } = await connect({ location: "europe-west4" });
  gcp.put("global", "A");
  await save("regional", "B");
  expect(gcp.secrets.get("regional").parent).toBe("projects/demo/locations/europe-west4");
  expect(await store.list("")).toEqual(["regional"]);
  expect(textOf(await store.read("regional"))).toBe("B");
});

test("history passes over a disabled version", async () => {
  for (const value of ["A", "B", "C"]) gcp.put("a", value);
  gcp.secrets.get("a").versions[1].disabled = true;
  const earlier = [];
  for await (const version of earlierVersions((await connect()).store, "a")) earlier.push(textOf(version));
  expect(earlier).toEqual(["A"]);
});

test("the endpoint may be a URL, and a name may not be a path", async () => {
  const { store } = await connect({ endpoint: `http://${gcp.config.endpoint}` });
  gcp.put("a", "A");
  expect(textOf(await store.read("a"))).toBe("A");
  await expect(store.read("a/versions/1")).rejects.toMatchObject({ code: "unstorable" });
});

test("bytes that are no text are stored as they are", async () => {
  const { store } = await connect();
  const content = Buffer.from([0x30, 0x82, 0xff, 0]);
  await store.write("a", { content, base: await store.read("a"), isBinary: true });
  expect((await store.read("a")).content).toEqual(content);
});

test("versions are found by number where the list trails or is denied", async () => {
  const { store } = await connect();
  for (const value of ["A", "B", "C"]) gcp.put("a", value);
  const expected = [{ version: "3", isCurrent: true }, { version: "2", isCurrent: false }, { version: "1" }];
  gcp.staleReads();
  expect(await store.versions.list("a")).toMatchObject(expected);
  gcp.heal();
  for (const operation of ["ListSecretVersions", "GetSecret"]) gcp.deny(operation);
  expect(await store.versions.list("a")).toMatchObject(expected);
});

test("with version_destroy_ttl, a removal says when the version will be destroyed", async () => {
  const { store } = await connect();
  gcp.create("a", { versionDestroyTtl: { seconds: 86_400 } });
  for (const value of ["A", "B"]) gcp.put("a", value);
  const { destroyAt } = await store.versions.remove("a", "1");
  expect(destroyAt).toBe(gcp.secrets.get("a").versions[0].scheduledDestroyTime.seconds * 1000);
  expect((await store.versions.list("a"))[1]).toMatchObject({ isReadable: false, isRemovable: false });
});

test("a version with someone else's alias is not destroyed, nor is any while aliases cannot be seen", async () => {
  const { store } = await connect();
  gcp.create("a", { versionAliases: { live: 1 } });
  for (const value of ["A", "B"]) gcp.put("a", value);
  expect((await store.versions.list("a"))[1].foreignLabels).toEqual(["live"]);
  await expect(store.versions.remove("a", "1")).rejects.toThrow("someone else's alias");
  gcp.deny("GetSecret");
  await expect(store.versions.remove("a", "1")).rejects.toThrow("grant secretmanager.secrets.get");
  expect(gcp.versions("a")).toEqual(["A", "B"]);
});

test("an alias that Terraform removed comes back with the next mark, and the note stays", async () => {
  const { store } = await connect();
  const { accepted } = store.marks;
  gcp.put("a", "good");
  const value = await store.read("a");
  await accepted.write("a", { value, note: "kept" }, undefined);
  const settings = { annotations: { "certcanon-accepted": "1_1__kept" }, versionAliases: { "certcanon-accepted": 1 } };
  expect(gcp.secrets.get("a").settings).toEqual(settings);
  gcp.secrets.get("a").settings.versionAliases = {};
  expect(await accepted.read("a", value)).toBeUndefined();
  expect(await accepted.write("a", { value, note: "" }, undefined)).toBe(true);
  expect(gcp.secrets.get("a").settings).toEqual(settings);
});

test("Google says which permissions are missing, but only on a secret that exists", async () => {
  const { store } = await connect();
  gcp.put("a", "A");
  const asked = ["secretmanager.versions.access", "secretmanager.versions.add"];
  gcp.policy = { includedPermissions: asked.slice(0, 1) };
  expect(await store.access.missing("a", asked)).toEqual(asked.slice(1));
  expect(await store.access.missing("gone", asked)).toBeUndefined();
});

test("a hold leaves other annotations and aliases alone, even those that are set meanwhile", async () => {
  const { store } = await connect();
  const settings = { annotations: { team: "web" }, versionAliases: { live: 1 } };
  gcp.create("a", settings);
  gcp.put("a", "A");
  await store.marks.writeHold("a", "mark");
  await store.marks.writeHold("a", undefined);
  expect(gcp.secrets.get("a").settings).toEqual(settings);
  gcp.before = ({ write }) => write && gcp.secrets.get("a").updates++;
  await expect(store.marks.writeHold("a", "mark")).rejects.toThrow("kept changing");
});

test("a connection that has silently died is replaced", async () => {
  const sockets = [];
  const firewall = createServer((client) => {
    const upstream = createConnection(Number(gcp.config.endpoint.split(":")[1]), "127.0.0.1");
    for (const socket of [client, upstream]) sockets.push(socket.on("error", () => {}));
    client.pipe(upstream).pipe(client);
  });
  await once(firewall.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    firewall.close();
    for (const socket of sockets) socket.destroy();
  });
  const { store } = await connect({ endpoint: `127.0.0.1:${firewall.address().port}`, timeoutSeconds: 1 });
  gcp.put("a", "A");
  await store.read("a");
  for (const socket of sockets) socket.unpipe();
  expect(textOf(await store.read("a"))).toBe("A");
});
