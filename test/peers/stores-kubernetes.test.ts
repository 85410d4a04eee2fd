import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { StoreError } from "../../src/model/errors.ts";
import { leaseLock } from "../../src/stores/locks/lease.ts";
import { acceptedContract } from "../stores/accepted-contract.ts";
import { faultContract, freshName, storeContract, storeTools } from "../stores/contract.ts";
import { realKubernetes } from "./support/stores.ts";

const cluster = await realKubernetes();
afterAll(cluster.stop);
afterEach(vi.unstubAllEnvs);
const connect = storeTools(() => cluster);
const kubectl = async (line) => (await cluster.real.kubectl(line.split(" "))).stdout;
const fields = (values) => new Map(Object.entries(values).map(([key, value]) => [key, { bytes: Buffer.from(value) }]));

/** Points KUBECONFIG at a service account, in a namespace of its own, that has only these verbs. */
async function useAccount(namespace, resource, verbs) {
  await kubectl(`create namespace ${namespace}`);
  await kubectl(`-n ${namespace} create serviceaccount app`);
  await kubectl(`-n ${namespace} create role app --resource=${resource} --verb=${verbs}`);
  await kubectl(`-n ${namespace} create rolebinding app --role=app --serviceaccount=${namespace}:app`);
  const token = await kubectl(`-n ${namespace} create token app`);
  vi.stubEnv("KUBECONFIG", cluster.real.kubeconfig(namespace, token.trim(), namespace));
}

storeContract(() => cluster, { history: false, listed: 510 });
acceptedContract(() => cluster, { permission: '"update" on secrets', idleCalls: 1 });
faultContract(() => cluster, { permissions: { read: '"get" on secrets', write: '"update"', list: '"list"' } });

test("a new Secret with a certificate and a key is of the TLS type, with the labels asked for", async () => {
  const [{ store }, name] = [await connect({ create: { tags: { team: "web" } } }), freshName()];
  await store.write(name, { base: await store.read(name), content: fields({ "tls.crt": "A", "tls.key": "B" }) });
  expect(await cluster.object(name)).toMatchObject({
    type: "kubernetes.io/tls",
    metadata: { labels: { team: "web" } },
  });
});

test("the API server says which verbs an account lacks", async () => {
  await useAccount("reviewed", "secrets", "get,create");
  const { store } = await connect({ endpoint: undefined });
  const asked = ["get", "update", "create", "list on namespaces", "get on leases"];
  expect(await store.access.missing("tls", asked)).toEqual(["update", "list on namespaces", "get on leases"]);
});

test("who made a Secret, and when its data was written, come from the API server's own record", async () => {
  const { store, save } = await connect({ create: { tags: { "app.kubernetes.io/managed-by": "another" } } });
  await save("made-by-us", "A");
  await kubectl("create secret generic made-by-kubectl --from-literal=a=b");
  const earlier = { metadata: { name: "made-by-an-earlier-release" }, data: { a: "Yg==" } };
  await cluster.real.call("POST", "/api/v1/namespaces/default/secrets", earlier);
  const made = await Promise.all(["us", "kubectl", "an-earlier-release"].map((by) => store.read(`made-by-${by}`)));
  expect(made.map(({ isOurs }) => isOurs)).toEqual([true, false, undefined]);
  expect(Date.now() - made[0].writtenAt).toBeLessThan(600_000);
});

test("an admission policy that denies a write is named", async () => {
  const group = "/apis/admissionregistration.k8s.io/v1";
  const metadata = { name: "no-forbidden-secret" };
  const rule = { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["secrets"] };
  const validations = [{ expression: "!object.metadata.name.startsWith('forbidden-')" }];
  const policy = { matchConstraints: { resourceRules: [rule] }, validations };
  const binding = { policyName: metadata.name, validationActions: ["Deny"] };
  await cluster.real.call("POST", `${group}/validatingadmissionpolicies`, { metadata, spec: policy });
  await cluster.real.call("POST", `${group}/validatingadmissionpolicybindings`, { metadata, spec: binding });
  const { save } = await connect();
  const denial = "denied by the ValidatingAdmissionPolicy no-forbidden-secret";
  await vi.waitFor(() => expect(save(`forbidden-${freshName()}`, "A")).rejects.toThrow(denial), 60_000);
});

test("an update keeps the type, the metadata and other keys' bytes", async () => {
  const [{ store }, name] = [await connect(), freshName()];
  const metadata = {
    labels: { a: "b" },
    annotations: { "cert-manager.io/issuer-name": "ca" },
    finalizers: ["example.test/hold"],
    ownerReferences: [{ apiVersion: "cert-manager.io/v1", kind: "Certificate", name, uid: "1" }],
  };
  await cluster.put(name, { raw: Buffer.from([0xff, 0]), empty: "" }, { type: "example.test/own", metadata });
  const base = await store.read(name);
  await store.write(name, { base, content: new Map([...base.content, ...fields({ ours: "A" })]) });
  const data = { raw: "/wA=", empty: "", ours: "QQ==" };
  expect(await cluster.object(name)).toMatchObject({ type: "example.test/own", metadata, data });
});

test("an immutable Secret and a bad key are unstorable, and a missing namespace is named", async () => {
  const [{ store, save }, name] = [await connect(), freshName()];
  await cluster.put(name, "A", { immutable: true });
  await expect(save(name, "B")).rejects.toMatchObject({ code: "unstorable" });
  const write = store.write(freshName(), { base: { state: "absent" }, content: fields({ "a b": "A" }) });
  await expect(write).rejects.toMatchObject({ code: "unstorable", message: expect.stringContaining("data[a b]") });
  await expect((await connect({ namespace: "nowhere" })).save("a", "A")).rejects.toThrow("namespace nowhere exists");
});

test("`selector` limits a list", async () => {
  await cluster.put("picked", "A", { metadata: { labels: { sync: "yes" } } });
  await cluster.put("passed-over", "A");
  expect(await (await connect({ selector: "sync in (yes)" })).store.list("p")).toEqual(["picked"]);
});

test("through a kubeconfig, get, create and update suffice in the context's namespace", async () => {
  await useAccount("web", "secrets", "get,create,update");
  const { store, save } = await connect({ endpoint: undefined });
  await vi.waitFor(() => save("a", "A"), 30_000);
  await save("a", "B");
  expect(await kubectl("-n web get secret a -o jsonpath={.data.value}")).toBe(btoa("B"));
  await expect(store.list("")).rejects.toThrow('grant the verb "list" on secrets in namespace web');
});

test("an empty kubeconfig is an error", async () => {
  await expect(connect({ endpoint: undefined })).rejects.toThrow("KUBECONFIG");
});

describe("the Lease lock", () => {
  const LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases";
  const replica = (prefix, leaseSeconds = 15) => leaseLock({ prefix, leaseSeconds, endpoint: cluster.url });
  const spec = async (name) => (await cluster.direct("GET", `${LEASES}/${name}`)).json.spec;

  test("it needs only get, create and update, and is released even when the work fails", async () => {
    await useAccount("locks", "leases", "get,create,update");
    const lock = leaseLock({ prefix: "certcanon" });
    const holder = () => kubectl("-n locks get lease certcanon-my-gcp -o jsonpath={.spec.holderIdentity}");
    expect(await vi.waitFor(() => lock.hold("My_GCP", holder), 30_000)).not.toBe("");
    await expect(lock.hold("My_GCP", () => Promise.reject(new Error("work")))).rejects.toThrow("work");
    expect(await kubectl("-n locks get lease -o jsonpath={.items[*].spec}")).toMatch(/"holderIdentity":""/);
    const elsewhere = leaseLock({ prefix: "certcanon", namespace: "default" });
    await expect(elsewhere.hold("gcp", holder)).rejects.toThrow("Lease certcanon-gcp: get leases was denied");
  });

  test("replicas exclude each other, while holds in one process share", async () => {
    const prefix = freshName();
    const inside = [0, 0, 0];
    const seen = [];
    const holds = [0, 1, 2].flatMap((index) => {
      const lock = replica(prefix);
      return [0, 1, 2, 3].map(() =>
        lock.hold("gcp", async () => {
          inside[index]++;
          await sleep(100);
          seen.push(inside.filter(Boolean));
          inside[index]--;
        }),
      );
    });
    await Promise.all(holds);
    expect(seen.map(String).sort()).toEqual(["1", "2", "3", "4"].flatMap((count) => [count, count, count]));
  });

  test.each([1, 4])("a replica that is never idle (%i workers) does not starve another", async (workers) => {
    const prefix = freshName();
    const busy = replica(prefix);
    let stopped = false;
    let rounds = 0;
    const loops = Array.from({ length: workers }, async (_, index) => {
      while (!stopped) await busy.hold("gcp", () => sleep(200 + 70 * index).then(() => rounds++));
    });
    await vi.waitUntil(() => rounds > 0, 30_000);
    const turn = await replica(prefix).hold("gcp", async () => "had a turn");
    stopped = true;
    await Promise.all(loops);
    expect(turn).toBe("had a turn");
  });

  test("a dead holder only delays, whatever its clock said", async () => {
    const prefix = freshName();
    const dead = { holderIdentity: "dead", leaseDurationSeconds: 1, renewTime: "2999-01-01T00:00:00.000000Z" };
    await cluster.direct("POST", LEASES, { metadata: { name: `${prefix}-gcp` }, spec: dead });
    const taken = await replica(prefix).hold("gcp", () => spec(`${prefix}-gcp`));
    expect(taken).toMatchObject({ holderIdentity: expect.not.stringMatching(/^dead$/), leaseTransitions: 1 });
  });

  test("a live holder renews, and a rival's wait ends in an error", async () => {
    const prefix = freshName();
    const outcome = await replica(prefix, 4).hold("gcp", async (lost) => {
      const rival = replica(prefix, 4).hold("gcp", async () => "entered");
      return { error: await rival.catch((error) => error), wasLost: lost.aborted };
    });
    expect(outcome).toEqual({ error: expect.any(StoreError), wasLost: false });
    expect(outcome.error.message).toContain("stayed taken");
  });

  test("the work is told when renewals fail, and a lost reply does not lock us out", async () => {
    const lock = replica(freshName(), 2);
    cluster.loseReplies();
    const reason = await lock.hold("gcp", async (lost) => {
      cluster.down();
      await vi.waitUntil(() => lost.aborted, 30_000);
      cluster.heal();
      return lost.reason.message;
    });
    expect(reason).toContain("could not be renewed");
    expect(await lock.hold("gcp", async (lost) => lost.aborted)).toBe(false);
  });
});
