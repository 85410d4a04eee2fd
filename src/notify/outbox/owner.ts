// Several configs and hosts can share an outbox, so each stores its entries under a name that says who it is:
// a hash of the host, hashes of some destinations, and the config's path, with a space between them.
import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { resolve } from "node:path";
import type { Config } from "../../config/config.ts";
import { secretKey } from "../../config/references.ts";
import { idOf } from "../notice.ts";
import { ANY_OWNER, type Entries, type Owners } from "./document.ts";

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
const ANY_HOST = "-";
const DESTINATIONS_NAMED = 16;

const shortId = (text: string): string => idOf(text).slice(0, 8);

export class Owner {
  readonly #name: string;
  readonly #path: string;
  readonly #host: string;
  readonly #destinations: Set<string>;
  readonly #isElsewhere: boolean;

  /** `isElsewhere` is for an outbox that the config does not use, where only the same path and destination are proof. */
  constructor(config: Config, { isElsewhere = false, place = config.outbox } = {}) {
    const { file, notify = [], syncs } = config;
    this.#isElsewhere = isElsewhere;
    const secrets = syncs.flatMap(({ to }) => to.map(({ secret }) => secret));
    const isContainer = CONTAINER_ID.test(hostname()) || SHORT_LIVED_HOSTS.some((variable) => process.env[variable]);
    this.#path = resolve(file);
    this.#host = isContainer ? ANY_HOST : shortId(hostname());
    // A file's root moves with the config's folder.
    this.#destinations = new Set(secrets.map((one) => shortId(one.store.traits.isLocal ? one.name : secretKey(one))));
    const hasOwnFiles = !place?.store.traits.isLocal && secrets.some(({ store }) => store.traits.isLocal);
    const isAboutHost = hasOwnFiles || notify.some(({ type }) => type === "command");
    const destinations = [...this.#destinations].sort().slice(0, DESTINATIONS_NAMED);
    this.#name = [isAboutHost ? this.#host : ANY_HOST, destinations.join(), this.#path].join(" ");
  }

  entriesIn(stored: Owners): Entries {
    return new Map(
      Object.entries(stored).flatMap(([name, entries]) => (this.#isOwn(name) ? Object.entries(entries) : [])),
    );
  }

  /** The outbox with these entries in place of all that are this config's. */
  replace(stored: Owners, entries: Entries): Owners {
    const owners = { ...stored, [this.#name]: Object.fromEntries(entries) };
    const isKept = (name: string) => (name === this.#name ? entries.size > 0 : !this.#isOwn(name));
    return Object.fromEntries(Object.entries(owners).filter(([name]) => isKept(name)));
  }

  /** A config stays the same when it is edited, or when it is moved and keeps a destination. */
  #isOwn(name: string): boolean {
    if (name === this.#name) return true;
    if (name === ANY_OWNER) return !this.#isElsewhere;
    const [, host, destinations = "", path = ""] = name.match(/^(\S+) (\S*) (.*)$/s) ?? [];
    if (host !== ANY_HOST && host !== this.#host) return false;
    const sharesDestination = destinations.split(",").some((one) => this.#destinations.has(one));
    if (this.#isElsewhere) return sharesDestination && path === this.#path;
    // Many containers have their config at the same path.
    if (path === this.#path) return sharesDestination || this.#host !== ANY_HOST;
    return sharesDestination && !existsSync(path);
  }
}
