// The peer tests ask the same of a real Vault and a real API server.
import { afterAll, describe, expect, test, vi } from "vitest";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { fakeVault } from "../support/fakes/vault.ts";
import { acceptedContract } from "./accepted-contract.ts";
import { storeTools, textOf } from "./contract.ts";

const vault = await fakeVault();
const cluster = await fakeKubernetes();
Object.assign(process.env, vault.env);
afterAll(() => Promise.all([vault.stop(), cluster.stop()]));

const accept = async (store, name) =>
  store.marks.accepted.write(name, { value: await store.read(name), note: "" }, undefined);

describe("Vault", () => {
  const connect = storeTools(() => vault);
  acceptedContract(() => vault, { permission: '"patch" on secret/metadata/' });

  test("even a short pass renews a token that it was given", async () => {
    const { store } = await connect();
    await store.read("a");
    const before = vault.count("RenewToken");
    await store.close();
    expect(vault.count("RenewToken")).toBe(before + 1);
  });

  test("a higher `max_versions` and others' metadata stay", async () => {
    vault.put("roomy", "A");
    Object.assign(vault.secrets.get("roomy"), { maxVersions: 5000, customMetadata: { team: "web" } });
    await accept((await connect()).store, "roomy");
    expect(vault.secrets.get("roomy").maxVersions).toBe(5000);
    expect(vault.secrets.get("roomy").customMetadata).toEqual({ team: "web", "certcanon-accepted.1": "1_1__" });
  });
});

describe("Kubernetes", () => {
  const connect = storeTools(() => cluster);
  acceptedContract(() => cluster, { permission: '"update" on secrets', idleCalls: 1 });

  test("the mark outlasts a job that deletes and creates the Secret, even one with the longest name", async () => {
    const { store } = await connect();
    const name = "a".repeat(253);
    cluster.put(name, "good");
    await accept(store, name);
    const [companion] = (await store.list("", { withDeleted: true })).filter((other) => /^[0-9a-f]{64}\./.test(other));
    expect(cluster.secrets.get(companion)[0].metadata.ownerReferences).toBeUndefined();
    expect(cluster.fields(companion)).toEqual({ mark: expect.any(Buffer), "accepted.value": Buffer.from("good") });
    cluster.remove(name);
    cluster.put(name, "bad");
    expect(textOf((await store.marks.accepted.read(name, await store.read(name))).value)).toBe("good");
  });

  test("what we create is labelled as ours, and what kubectl made is not ours", async () => {
    const { store, save } = await connect();
    await save("ours", "A");
    cluster.put("theirs", "A");
    expect(cluster.secrets.get("ours")[0].metadata.labels).toEqual({ "app.kubernetes.io/managed-by": "certcanon" });
    expect([(await store.read("ours")).isOurs, (await store.read("theirs")).isOurs]).toEqual([true, false]);
  });

  test("a watch reports changes across its own end and a compaction, and none for a companion", async () => {
    const { store } = await connect({ watch: true });
    const [named, pattern] = [vi.fn(), vi.fn()];
    store.changes.watch({ name: "watched" }, { onChange: named, onError: expect.unreachable });
    store.changes.watch({ name: "watched", patternDepth: 0 }, { onChange: pattern, onError: expect.unreachable });
    await store.read("watched");
    const changes = [() => {}, cluster.endWatches, cluster.endWatches];
    for (const [index, before] of changes.entries()) {
      await vi.waitUntil(() => cluster.watches.size, { timeout: 30_000, interval: 5 });
      if (index === 1) await accept(store, "watched");
      if (index === 2) expect(pattern).toHaveBeenCalledTimes(1);
      before();
      cluster.put("watched", `${index}`);
      if (index === 2) cluster.compact();
      await vi.waitUntil(() => named.mock.calls.length === index + 1, { timeout: 30_000, interval: 5 });
    }
  });

  test("somebody else's object under the companion's name is neither believed nor replaced", async () => {
    cluster.put("taken", "A");
    cluster.put("taken.certcanon-accepted", "theirs");
    await expect(accept((await connect()).store, "taken")).rejects.toThrow("is not certcanon's");
    expect(cluster.current("taken.certcanon-accepted")).toBe("theirs");
  });
});
