// A kubeconfig's credential plugin, run by the protocol of client.authentication.k8s.io. The official client tells a
// plugin nothing, keeps a credential that the server has rejected, and may start a plugin for each call.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { printable } from "../../model/text.ts";
import { readOptionFile } from "../transport/endpoint.ts";
import { codeWord, Failure } from "../transport/failure.ts";
import { looseJson } from "../transport/http.ts";
import type { ClusterEntry, ExecConfig } from "./kubeconfig.ts";

export interface Credential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

const LONGEST_RUN_MS = 60_000;

export class ExecPlugin {
  readonly #config: ExecConfig;
  readonly #cluster: ClusterEntry;
  #credential?: Credential;
  #running?: Promise<Credential>;

  constructor(config: ExecConfig, cluster: ClusterEntry) {
    this.#config = config;
    this.#cluster = cluster;
  }

  /** One with no expiry lasts until the server rejects it. Calls that need a new one share one run. */
  async credential(): Promise<Credential> {
    const expiry = this.#credential?.expirationTimestamp;
    if (this.#credential && (!expiry || Date.parse(expiry) > Date.now())) return this.#credential;
    this.#running ??= this.#run().finally(() => {
      this.#running = undefined;
    });
    return this.#running;
  }

  /** The server has rejected this credential. Another call may have replaced it already. */
  discard(credential: Credential): void {
    if (this.#credential === credential) this.#credential = undefined;
  }

  async #run(): Promise<Credential> {
    const { apiVersion, command, args, env, provideClusterInfo } = this.#config;
    const spec = { interactive: false, cluster: provideClusterInfo ? await clusterInfo(this.#cluster) : undefined };
    const variables = {
      ...process.env,
      ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: "ExecCredential", spec }),
    };
    const failure = (what: string) =>
      new Failure(
        "rejected",
        `the kubeconfig's plugin ${printable(command)} ${what}; check that kubectl works with it`,
      );

    const run = promisify(execFile)(command, args ?? [], { env: variables, timeout: LONGEST_RUN_MS });
    run.child.stdin?.end();
    // Its output may contain a credential, so only the exit status is passed on.
    const { stdout } = await run.catch(({ code, signal }) => {
      throw failure(`failed (${typeof code === "number" ? `exit status ${code}` : codeWord(code ?? signal)})`);
    });
    const { status } = looseJson<{ status: Credential }>(stdout);
    if (!status?.token && !status?.clientCertificateData) throw failure("gave no credential");
    this.#credential = status;
    return status;
  }
}

async function clusterInfo(cluster: ClusterEntry) {
  const caFile = cluster["certificate-authority"];
  const caOfFile = caFile && Buffer.from(await readOptionFile("the cluster's CA", caFile)).toString("base64");
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"],
    "certificate-authority-data": cluster["certificate-authority-data"] ?? caOfFile,
    "proxy-url": cluster["proxy-url"],
    config: cluster.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension,
  };
}
