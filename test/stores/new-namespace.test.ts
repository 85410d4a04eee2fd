import { expect, onTestFinished, test } from "vitest";
import { ca, eventually, startDaemon } from "../support/daemon.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";

/** The requests, watches aside, from a namespace's creation until its copy is written. */
async function requestsForOneMore(count) {
  const cluster = await fakeKubernetes();
  onTestFinished(cluster.stop);
  for (let number = 1; number < count; number++) cluster.addNamespace(`team${number}`);
  for (const namespace of cluster.namespaces) cluster.put(namespace === "default" ? "ca" : `${namespace}/ca`, ca.pem);
  const stores = { cluster: { ...cluster.config, namespace: "*" } };
  const to = [{ secret: "cluster:*/ca", fields: { value: "bundle" } }];
  const syncs = [{ name: "ca", kind: "bundle", from: ["drops:ca.pem"], to }];
  const daemon = await startDaemon({ stores, syncs }, { files: { "drops/ca.pem": ca.pem } });
  await eventually(() => expect(cluster.watches.size).toBe(2));

  cluster.calls = [];
  cluster.addNamespace("new");
  await daemon.logged("written", { secret: "cluster:new/ca" });
  const operations = cluster.calls.map(({ operation }) => operation).filter((name) => !name.startsWith("watch"));
  return operations.slice(0, operations.indexOf("create secrets") + 1);
}

test("a new namespace costs the daemon the same requests among 80 as among 8", async () => {
  const [few, many] = await Promise.all([8, 80].map(requestsForOneMore));
  expect(few.at(-1)).toBe("create secrets");
  expect(many.toSorted()).toEqual(few.toSorted());
});
