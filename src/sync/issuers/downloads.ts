import type { HostList } from "../../config/hosts.ts";
import type { Clock } from "../../system/clock.ts";
import type { Download } from "./addresses.ts";
import { CrlDownloads } from "./crl-downloads.ts";

const LIFE_MS = 3_600_000;
const FAILURE_LIFE_IN_DAEMON_MS = 10_000;
const MOST_KEPT = 256;

interface Entry {
  download: Promise<Download>;
  ended?: { download: Download; at: number };
}

/** What a process has lately downloaded, so that all the leaves of one CA share a request, and its failure too. */
export class IssuerDownloads {
  readonly crls: CrlDownloads;
  readonly #clock: Clock;
  readonly #failureLifeMs: number;
  /** Oldest first. */
  readonly #entries = new Map<string, Entry>();

  constructor(clock: Clock, { isDaemon }: { isDaemon?: boolean } = {}) {
    this.crls = new CrlDownloads(clock);
    this.#clock = clock;
    this.#failureLifeMs = isDaemon ? FAILURE_LIFE_IN_DAEMON_MS : LIFE_MS;
  }

  /** A reply that is of no use to the caller is kept only as long as a failure is. */
  get(url: URL, hosts: HostList, isOfUse: (download: Download) => boolean): Promise<Download> {
    // Another list may not allow the redirects that this one did.
    const key = JSON.stringify([url.href, hosts.globs]);
    const known = this.#entries.get(key);
    if (known && this.#isFresh(known, isOfUse)) return known.download;

    const entry: Entry = {
      download: import("./download.ts").then(async (module) => {
        const download = await module.downloadIssuers(url, hosts);
        entry.ended = { download, at: this.#clock.monotonic() };
        return download;
      }),
    };
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    const [oldest] = this.#entries.keys();
    if (oldest && this.#entries.size > MOST_KEPT) this.#entries.delete(oldest);
    return entry.download;
  }

  #isFresh({ ended }: Entry, isOfUse: (download: Download) => boolean): boolean {
    if (!ended) return true;
    const age = this.#clock.monotonic() - ended.at;
    return age < this.#failureLifeMs || (age < LIFE_MS && isOfUse(ended.download));
  }
}
