// Where the API server is, and how to prove who we are. The official client applies the TLS settings and credentials.
import { existsSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { StoreError } from "../../model/errors.ts";
import { isLoopback, readOptionFile } from "../transport/endpoint.ts";
import { codeWord, Failure } from "../transport/failure.ts";
import { ExecPlugin } from "./exec-plugin.ts";
import { type Context, loadContext } from "./kubeconfig.ts";

const POD_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token";

/** The credentials and TLS settings of one request. */
interface Access {
  settings: RequestOptions;
  /** Where a new credential can be had: drops this one, which the server has rejected. */
  discard?(): void;
}

export interface Cluster {
  server: string;
  /** The pod's namespace, or that of the kubeconfig's context. */
  namespace: string;
  access(): Promise<Access>;
}

export async function findCluster(options: { endpoint?: string; context?: string }): Promise<Cluster> {
  const { endpoint } = options;
  const isLocal = endpoint !== undefined && isLoopback(endpoint);
  const anonymous = isLocal && { server: endpoint, namespace: "default", access: async () => ({ settings: {} }) };
  // As `kubectl proxy` serves it.
  if (anonymous && endpoint.startsWith("http:")) return anonymous;

  const context = await loadContext(options.context).catch((error: unknown) => {
    if (!anonymous || options.context) throw error;
    return undefined;
  });
  if (!context && !existsSync(POD_TOKEN)) {
    if (anonymous) return anonymous;
    throw new StoreError("no cluster is configured; run in a pod with a service account token, or set KUBECONFIG");
  }
  const config = await clientConfig(context);
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new StoreError("the kubeconfig's context has no cluster; check it");
  const server = endpoint ?? cluster.server;
  const isPlain = server.startsWith("http:");
  if (isPlain && !isLoopback(server) && !cluster.skipTLSVerify) {
    throw new StoreError("the cluster's address is plain HTTP, which would expose secrets; use https");
  }
  Object.assign(cluster, { server, skipTLSVerify: cluster.skipTLSVerify || isPlain });
  const { token, tokenFile, exec } = context?.user ?? {};
  const plugin = context && exec && !token && !tokenFile ? new ExecPlugin(exec, context.cluster) : undefined;

  async function access(): Promise<Access> {
    const credential = await plugin?.credential();
    const settings: RequestOptions = { cert: credential?.clientCertificateData, key: credential?.clientKeyData };
    await config.applyToHTTPSOptions(settings).catch((error: NodeJS.ErrnoException) => {
      const cause = codeWord(error?.code);
      throw new Failure(
        "rejected",
        `the cluster's credentials cannot be loaded (${cause}); check the kubeconfig's user`,
      );
    });
    // A token in a file is replaced before it expires, so it is read for each request.
    const bearer =
      tokenFile && !token ? await readOptionFile("the kubeconfig's tokenFile", tokenFile) : credential?.token;
    if (bearer) settings.headers = { ...settings.headers, Authorization: `Bearer ${bearer.trim()}` };
    // The library's agent is new for each call and ignores HTTPS_PROXY. It stays only for a kubeconfig's `proxy-url`.
    if (!cluster?.proxyUrl) settings.agent = undefined;
    return { settings, discard: credential && (() => plugin?.discard(credential)) };
  }
  const namespace = config.getContextObject(config.getCurrentContext())?.namespace?.trim();
  return { server, namespace: namespace || "default", access };
}

/** The official client's form of one context or, with none, of the pod's service account. */
async function clientConfig(context: Context | undefined) {
  // Only this part of the package is used, so the build can leave out the models of every API.
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  if (!context) {
    config.loadFromCluster();
    return config;
  }
  const { cluster, user, namespace } = context;
  const name = "chosen";
  const chosen = {
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    clusters: [{ name, cluster }],
    users: [{ name, user: { ...user, exec: undefined } }],
  };
  try {
    config.loadFromString(JSON.stringify(chosen));
  } catch {
    throw new StoreError("the kubeconfig's cluster or user is incomplete; check that kubectl works with it");
  }
  return config;
}
