// Reads kubeconfig files as kubectl does. The official client lets the last file win, and fails on a repeated name.
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { parse } from "yaml";
import { errorCode, StoreError } from "../../model/errors.ts";
import { printable } from "../../model/text.ts";
import { codeWord } from "../transport/failure.ts";

/** The members that we look at. The others go to the official client as they are. */
export interface ClusterEntry {
  server?: string;
  "certificate-authority"?: string;
  "certificate-authority-data"?: string;
  "tls-server-name"?: string;
  "insecure-skip-tls-verify"?: boolean;
  "proxy-url"?: string;
  extensions?: { name: string; extension: unknown }[];
}

export interface ExecConfig {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  provideClusterInfo?: boolean;
}

interface UserEntry {
  token?: string;
  tokenFile?: string;
  "client-certificate"?: string;
  "client-key"?: string;
  exec?: ExecConfig;
}

interface Kubeconfig {
  "current-context"?: string;
  contexts?: { name: string; context?: { cluster?: string; user?: string; namespace?: string } }[];
  clusters?: { name: string; cluster?: ClusterEntry }[];
  users?: { name: string; user?: UserEntry }[];
}

export interface Context {
  cluster: ClusterEntry;
  user: UserEntry;
  namespace?: string;
}

/** The context of this name, or else the current one. Undefined if there is no kubeconfig and nothing asks for one. */
export async function loadContext(wanted: string | undefined): Promise<Context | undefined> {
  const named = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const paths = named.length ? named : [join(homedir(), ".kube", "config")];
  const files = (await Promise.all(paths.map(readKubeconfig))).flatMap((file) => file ?? []);
  if (!files.length) {
    // In a pod, kubectl would go on to the pod's own cluster. That is not the one that was asked for.
    if (named.length) throw new StoreError("no file that KUBECONFIG names exists; correct it, or unset it");
    if (!wanted) return undefined;
  }

  // The first file that sets a value or defines a name wins.
  const name = wanted ?? files.find((file) => file["current-context"])?.["current-context"];
  if (!name)
    throw new StoreError("the kubeconfig has no current-context; check KUBECONFIG, or give the store a `context`");
  const context =
    find(
      "context",
      name,
      files.flatMap(({ contexts }) => contexts ?? []),
    ).context ?? {};
  const { cluster = {} } = find(
    "cluster",
    context.cluster,
    files.flatMap(({ clusters }) => clusters ?? []),
  );
  const user = context.user
    ? find(
        "user",
        context.user,
        files.flatMap(({ users }) => users ?? []),
      ).user
    : undefined;
  return { cluster, user: user ?? {}, namespace: context.namespace };
}

function find<Entry extends { name: string }>(kind: string, name: string | undefined, entries: Entry[]): Entry {
  const entry = entries.find((other) => other.name === name);
  if (entry) return entry;
  throw new StoreError(
    `the kubeconfig has no ${kind} "${printable(`${name ?? ""}`)}"; check KUBECONFIG and \`context\``,
  );
}

/** Undefined for a missing file. */
async function readKubeconfig(path: string): Promise<Kubeconfig | undefined> {
  try {
    const file: Kubeconfig = parse(await readFile(path, "utf8"), { logLevel: "error", merge: true }) ?? {};
    resolvePaths(file, dirname(path));
    return file;
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    // A parser's message quotes the file, which contains credentials.
    throw new StoreError(`the kubeconfig ${path} cannot be read (${codeWord(errorCode(error))}); check that file`);
  }
}

/** A relative path starts at the folder of the file that it stands in. */
function resolvePaths({ clusters, users }: Kubeconfig, folder: string): void {
  for (const { cluster } of clusters ?? []) {
    if (cluster?.["certificate-authority"]) {
      cluster["certificate-authority"] = resolve(folder, cluster["certificate-authority"]);
    }
  }
  for (const { user } of users ?? []) {
    for (const key of ["client-certificate", "client-key", "tokenFile"] as const) {
      if (user?.[key]) user[key] = resolve(folder, user[key]);
    }
    // A bare command is looked up in PATH.
    if (user?.exec?.command.includes("/")) user.exec.command = resolve(folder, user.exec.command);
  }
}
