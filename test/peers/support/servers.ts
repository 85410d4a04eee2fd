import { generateKeyPairSync } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { send } from "../../../src/stores/transport/http.ts";
import { writeFiles } from "../../support/cli.ts";
import { freePort, peer, serve } from "./programs.ts";

const answers = (url) => async () => (await fetch(url)).ok;

export async function startMoto() {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const args = [join(import.meta.dirname, "moto_server.py"), "-H", "127.0.0.1", "-p", `${port}`];
  const stop = await serve("python3", args, answers(`${url}/moto-api/data.json`));
  return { url, stop };
}

export async function startVault() {
  const address = `127.0.0.1:${await freePort()}`;
  const args = ["server", "-dev", "-dev-root-token-id=root", "-dev-no-store-token", `-dev-listen-address=${address}`];
  const mounted = async () =>
    (await fetch(`http://${address}/v1/secret/config`, { headers: { "X-Vault-Token": "root" } })).ok;
  return { url: `http://${address}`, token: "root", stop: await serve("vault", args, mounted) };
}

/** An API server with RBAC and no controllers. `kubeconfig(…)` writes one and gives its path. */
export async function startKubernetes() {
  const folder = mkdtempSync(join(tmpdir(), "certcanon-kube-"));
  const [client, peers, port] = [await freePort(), await freePort(), await freePort()];
  const [etcd, etcdPeers, url] = [
    `http://127.0.0.1:${client}`,
    `http://127.0.0.1:${peers}`,
    `https://127.0.0.1:${port}`,
  ];
  const caFile = join(folder, "certs/apiserver.crt");
  const signingKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
  writeFiles(folder, {
    "sa.key": signingKey.export({ type: "pkcs1", format: "pem" }),
    "tokens.csv": "admin-token,admin,1,system:masters\n",
  });

  function kubeconfig(name, token, namespace = "default", server = url) {
    const config = {
      apiVersion: "v1",
      kind: "Config",
      "current-context": name,
      clusters: [{ name, cluster: { server, "certificate-authority": caFile } }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    };
    writeFiles(folder, { [`${name}.kubeconfig`]: JSON.stringify(config) });
    return join(folder, `${name}.kubeconfig`);
  }
  const admin = kubeconfig("admin", "admin-token");
  const kubectl = (args, options = {}) =>
    peer("kubectl", ["--kubeconfig", admin, "--cache-dir", join(folder, "cache"), ...args], options);

  const etcdArgs = [
    "--data-dir=etcd",
    `--listen-client-urls=${etcd}`,
    `--advertise-client-urls=${etcd}`,
    `--listen-peer-urls=${etcdPeers}`,
    `--initial-advertise-peer-urls=${etcdPeers}`,
    `--initial-cluster=default=${etcdPeers}`,
  ];
  const apiArgs = [
    `--etcd-servers=${etcd}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    `--secure-port=${port}`,
    "--cert-dir=certs",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    `--service-account-issuer=${url}`,
    "--service-account-key-file=sa.key",
    "--service-account-signing-key-file=sa.key",
    "--service-cluster-ip-range=127.1.0.0/24",
  ];
  // The namespace appears before the built-in roles do, and the controllers wait only briefly for those.
  const succeeds = async (...args) => (await kubectl(args)).status === 0;
  const ready = async () => (await succeeds("get", "--raw=/readyz")) && succeeds("get", "namespace", "default");
  const stopEtcd = await serve("etcd", etcdArgs, answers(`${etcd}/health`), { cwd: folder });
  const startApi = () => serve("kube-apiserver", apiArgs, ready, { cwd: folder });
  let stopApi = await startApi();

  /** Kills the API server and starts another on the same etcd. It knows no history from before its start. */
  async function restart() {
    await stopApi();
    stopApi = await startApi();
  }

  async function compact() {
    const etcdctl = (...args) => peer("etcdctl", [`--endpoints=${etcd}`, ...args]);
    const { header } = JSON.parse((await etcdctl("get", "none", "--write-out=json")).stdout);
    const { status, stderr } = await etcdctl("compact", `${header.revision}`);
    if (status !== 0) throw new Error(stderr);
  }

  /** One call as the administrator, far quicker than kubectl. A PATCH is a merge patch. */
  async function call(method, path, value = undefined) {
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const headers = { authorization: "Bearer admin-token", "content-type": type };
    const reply = await send(url + path, { method, headers, ca: readFileSync(caFile) }, JSON.stringify(value));
    return { status: reply.status, json: JSON.parse(reply.text) };
  }

  async function stop() {
    await stopApi();
    await stopEtcd();
    rmSync(folder, { recursive: true, force: true });
  }
  return { url, caFile, admin, kubeconfig, kubectl, call, restart, compact, stop };
}
