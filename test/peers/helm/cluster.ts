import { expect, vi } from "vitest";
import { serve } from "../support/programs.ts";
import { startKubernetes } from "../support/servers.ts";
import { helm, permissions } from "./chart.ts";

export const eventually = (check) => vi.waitFor(check, { timeout: 120_000, interval: 300 });

/** An API server with the controllers that turn a workload into pods, so that admission judges real ones. */
export async function startCluster() {
  const server = await startKubernetes();
  const args = [
    `--kubeconfig=${server.admin}`,
    `--root-ca-file=${server.caFile}`,
    "--controllers=deployment,replicaset,job,root-ca-cert-publisher",
    "--leader-elect=false",
    "--secure-port=0",
  ];
  const isPublished = async () => (await server.kubectl(["get", "configmap", "kube-root-ca.crt"])).status === 0;
  const stopControllers = await serve("kube-controller-manager", args, isPublished).catch(async (error) => {
    await server.stop();
    throw error;
  });

  async function kubectl(namespace, args, input = undefined) {
    const result = await server.kubectl([`--namespace=${namespace}`, ...args], { input: JSON.stringify(input) });
    expect(result.status, result.stderr).toBe(0);
    return result.stdout;
  }

  /** A new namespace that enforces, and warns of, Pod Security "restricted". */
  async function namespace(name) {
    const create = async (object, ...flags) =>
      JSON.parse(await kubectl(name, ["create", "--filename=-", "--output=json", ...flags], object));
    const get = async (...args) => JSON.parse(await kubectl(name, ["get", ...args, "--output=json"]));
    const labels = {
      "pod-security.kubernetes.io/enforce": "restricted",
      "pod-security.kubernetes.io/warn": "restricted",
    };
    await create({ apiVersion: "v1", kind: "Namespace", metadata: { name, labels } });

    async function allowedTo(user) {
      const review = {
        apiVersion: "authorization.k8s.io/v1",
        kind: "SelfSubjectRulesReview",
        spec: { namespace: name },
      };
      return permissions((await create(review, `--as=${user}`, "--validate=false")).status.resourceRules);
    }

    return {
      name,
      get,
      kubectl: (args) => kubectl(name, args),
      install: (values, args = []) =>
        helm("upgrade", values, ["--install", `--kubeconfig=${server.admin}`, `--namespace=${name}`, ...args]),
      putSecret: (secret, stringData) =>
        create({ apiVersion: "v1", kind: "Secret", metadata: { name: secret }, stringData }),
      async secret(secret) {
        const { data } = await get("secret", secret);
        return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
      },
      pods: (count) =>
        eventually(async () => {
          const { items } = await get("pods");
          expect(items).toHaveLength(count);
          return items;
        }),
      async kubeconfigOf(account, url = server.url) {
        const token = await kubectl(name, ["create", "token", account]);
        return server.kubeconfig(`${name}-${account}`, token.trim(), name, url);
      },
      /** What a pod's account may do here, beyond what every account may. */
      async permissionsOf({ metadata, spec }) {
        const user = (account) => `system:serviceaccount:${metadata.namespace}:${account}`;
        const everyones = await allowedTo(user("nobody"));
        return (await allowedTo(user(spec.serviceAccountName))).filter((line) => !everyones.includes(line));
      },
    };
  }

  return { server, namespace, stop: () => stopControllers().then(server.stop) };
}
