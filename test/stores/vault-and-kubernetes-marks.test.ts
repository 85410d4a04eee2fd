// The peer tests ask the same of a real Vault and a real API server.
import { afterAll, describe, expect, test } from "vitest";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { fakeVault } from "../support/fakes/vault.ts";
import { acceptedContract } from "./accepted-contract.ts";
import { storeTools } from "./contract.ts";

const vault = await fakeVault();
const cluster = await fakeKubernetes();
Object.assign(process.env, vault.env);
afterAll(() => Promise.all([vault.stop(), cluster.stop()]));

const accept = async (store, name) =>
  store.marks.accepted.write(name, { value: await store.read(name), note: "" }, undefined);

describe("Vault", () => {
  const connect = storeTools(() => vault);
  acceptedContract(() => vault, { permission: '"patch" on secret/metadata/' });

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

  test("the companion is owned by the original, even one with the longest name", async () => {
    const name = "a".repeat(253);
    cluster.put(name, "A");
    await accept((await connect()).store, name);
    const [original, companion] = [...cluster.secrets.values()].slice(-2).map((states) => states.at(-1));
    expect(companion.type).toBe("certcanon/accepted");
    expect(companion.metadata.ownerReferences).toMatchObject([{ kind: "Secret", name, uid: original.metadata.uid }]);
  });

  test("somebody else's object under the companion's name is neither believed nor replaced", async () => {
    cluster.put("taken", "A");
    cluster.put("taken.certcanon-accepted", "theirs");
    await expect(accept((await connect()).store, "taken")).rejects.toThrow("is not certcanon's");
    expect(cluster.current("taken.certcanon-accepted")).toBe("theirs");
  });
});
