// Several configs and hosts can share an outbox. Each has its entries under a name of its own.
import { hostname } from "node:os";
import { relative, resolve } from "node:path";
import type { Config } from "../../config/config.ts";
import { secretKey } from "../../config/references.ts";
import { idOf } from "../notice.ts";
import { ANY_OWNER, type Owners } from "./document.ts";
import type { Entries } from "./fit.ts";

/** Set where each run gets a new host name: pods, ECS and Lambda, Cloud Run, Container Apps and CI. */
const SHORT_LIVED_HOSTS = [
  "KUBERNETES_SERVICE_HOST",
  "AWS_EXECUTION_ENV",
  "CLOUD_RUN_JOB",
  "K_SERVICE",
  "CONTAINER_APP_ENV_DNS_SUFFIX",
  "GITHUB_ACTIONS",
  "GITLAB_CI",
];
/** What Docker and Podman call a container that was given no host name. */
const CONTAINER_ID = /^[\da-f]{12}$/;

/** The name that this process stores its entries under, and then the others that it takes entries from. */
export function ownersOf({ file, outbox, notify = [], syncs }: Config): string[] {
  if (!outbox) return [];
  const { isLocal } = outbox.store.traits;
  // Relative, so that a folder with both the config and the outbox can be moved.
  const path = isLocal ? relative(outbox.store.backend, file) : resolve(file);
  const host = hostname();
  if (CONTAINER_ID.test(host) || SHORT_LIVED_HOSTS.some((variable) => process.env[variable])) {
    // Many containers have their config at the same path. Two that name no outbox may still have come to share one.
    const secret = syncs[0]?.to[0]?.secret;
    return [nameOf(path, outbox.isDefault && !isLocal && secret ? secretKey(secret) : ""), ANY_OWNER];
  }
  const [ofConfig, ofHost] = [nameOf(path, ""), nameOf(path, host)];
  const hasFiles = syncs.some(({ to }) => to.some(({ secret }) => secret.store.traits.isLocal));
  const isAboutHost = notify.some(({ type }) => type === "command") || (hasFiles && !isLocal);
  return isAboutHost ? [ofHost, ofConfig, ANY_OWNER] : [ofConfig, ofHost, ANY_OWNER];
}

const nameOf = (...parts: string[]): string => `config-${idOf(...parts).slice(0, 12)}`;

export const entriesOf = (stored: Owners, owners: string[]): Entries =>
  new Map(owners.flatMap((owner) => Object.entries(stored[owner] ?? {})));
