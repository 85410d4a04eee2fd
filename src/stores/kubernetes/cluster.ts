// Where the API server is, and how to prove who we are. The official client supplies the credentials.
import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { parse } from "yaml";
import { StoreError } from "../../model/errors.ts";
import { isLoopback, readOptionFile } from "../transport/endpoint.ts";
import { codeWord, Failure } from "../transport/failure.ts";

export interface Cluster {
  server: string;
  /** The pod's namespace, or that of the kubeconfig's context. */
  namespace: string;
  /** The credentials and TLS settings of one request. */
  access(): Promise<RequestOptions>;
}

export async function findCluster(endpoint: string | undefined): Promise<Cluster> {
  const local = endpoint !== undefined && isLoopback(endpoint);
  const anonymous = local ? { server: endpoint, namespace: "default", access: async () => ({}) } : undefined;
  // As `kubectl proxy` serves it.
  if (anonymous?.server.startsWith("http:")) return anonymous;

  // Only this part of the package is used, so the build can leave out the models of every API.
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  try {
    config.loadFromDefault();
  } catch {
    if (anonymous) return anonymous;
    throw new StoreError("the kubeconfig cannot be read; check KUBECONFIG and ~/.kube/config");
  }
  const cluster = config.getCurrentCluster();
  // Having found no config at all, the library makes up this context, which points at localhost:8080.
  if (!cluster || config.getCurrentContext() === "loaded-context") {
    if (anonymous) return anonymous;
    throw new StoreError("no cluster is configured; run in a pod with a service account token, or set KUBECONFIG");
  }
  const server = endpoint ?? cluster.server;
  const plain = server.startsWith("http:");
  if (plain && !isLoopback(server) && !cluster.skipTLSVerify) {
    throw new StoreError("the cluster's address is plain HTTP, which would expose secrets; use https");
  }
  Object.assign(cluster, { server, skipTLSVerify: cluster.skipTLSVerify || plain });
  const user = config.getCurrentUser();
  const tokenFile = user && !user.token ? await findTokenFile(user.name) : undefined;

  async function access(): Promise<RequestOptions> {
    const settings: RequestOptions = {};
    await config.applyToHTTPSOptions(settings).catch((error: NodeJS.ErrnoException) => {
      const cause = codeWord(error?.code);
      throw new Failure(
        "rejected",
        `the cluster's credentials cannot be loaded (${cause}); check the kubeconfig's user`,
      );
    });
    if (tokenFile) {
      // Such a token is replaced in place before it expires, so it is read for each request.
      const token = await readOptionFile("the kubeconfig's tokenFile", tokenFile);
      settings.headers = { ...settings.headers, Authorization: `Bearer ${token.trim()}` };
    }
    // The library's agent is new for each call and ignores HTTPS_PROXY. It stays only for a kubeconfig's `proxy-url`.
    return cluster?.proxyUrl ? settings : { ...settings, agent: undefined };
  }
  const namespace = config.getContextObject(config.getCurrentContext())?.namespace?.trim();
  return { server, namespace: namespace || "default", access };
}

/** The library drops a user's `tokenFile`, so it is looked up in the files that the library has just read. */
async function findTokenFile(userName: string): Promise<string | undefined> {
  const files = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (!files.length) files.push(join(homedir(), ".kube", "config"));
  for (const file of files) {
    // A pod has no such file.
    const text = await readFile(file, "utf8").catch(() => "");
    const users: { name: string; user?: { tokenFile?: unknown } }[] = parse(text, { logLevel: "silent" })?.users ?? [];
    const tokenFile = users.find(({ name }) => name === userName)?.user?.tokenFile;
    if (tokenFile) return resolve(dirname(file), String(tokenFile));
  }
  return undefined;
}
