import { verifiedCrl, whyNoProof } from "../../canon/revocation.ts";
import type { HostList } from "../../config/hosts.ts";
import type { Crl } from "../../decode/x509/crl.ts";
import { MIB } from "../../model/limits.ts";
import type { Certificate } from "../../model/material.ts";
import type { Clock } from "../../system/clock.ts";

const RETRY_MS = 300_000;
/** For a list that does not say when the next is due. */
const DEFAULT_LIFE_MS = 3_600_000;
const MOST_KEPT = 1024;
const MOST_KEPT_BYTES = 128 * MIB;

export interface FetchedCrl {
  /** Signed by the issuer. After a failure it is the one from before, which still proves its revocations. */
  crl?: Crl;
  /** Completes a sentence whose subject is the address. */
  failure?: string;
  /** When to fetch it again. */
  dueAt: number;
}

interface Request {
  url: URL;
  hosts: HostList;
  leaf: Certificate;
  issuer: Certificate;
}

/** The revocation lists that a process has fetched. All the leaves that name one share its request and its check. */
export class CrlDownloads {
  readonly #clock: Clock;
  readonly #running = new Map<string, Promise<FetchedCrl>>();
  /** Oldest first. */
  readonly #kept = new Map<string, FetchedCrl>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async get(request: Request): Promise<FetchedCrl> {
    // Another host list may not allow the redirects that this one did.
    const key = JSON.stringify([request.url.href, request.hosts.globs, request.issuer.sha256]);
    const kept = this.#kept.get(key);
    if (kept && this.#clock.now() < kept.dueAt) return kept;
    let running = this.#running.get(key);
    if (!running) {
      running = this.#fetch(request, kept?.crl)
        .then((fetched) => this.#keep(key, fetched))
        .finally(() => this.#running.delete(key));
      this.#running.set(key, running);
    }
    return running;
  }

  async #fetch({ url, hosts, leaf, issuer }: Request, earlier?: Crl): Promise<FetchedCrl> {
    const { downloadCrl } = await import("./download.ts");
    const der = await downloadCrl(url, hosts);
    const now = this.#clock.now();
    const failed = (failure: string) => ({ crl: earlier, failure, dueAt: now + RETRY_MS });
    if (typeof der === "string") return failed(der);
    const crl = verifiedCrl(der, issuer);
    if (typeof crl === "string") return failed(`gave a list that ${crl}`);
    if (earlier && crl.thisUpdate < earlier.thisUpdate) return failed("gave an older list than before");
    return { crl, dueAt: whyNoProof(crl, leaf, now) ? now + RETRY_MS : (crl.nextUpdate ?? now + DEFAULT_LIFE_MS) };
  }

  #keep(key: string, fetched: FetchedCrl): FetchedCrl {
    this.#kept.delete(key);
    this.#kept.set(key, fetched);
    let bytes = [...this.#kept.values()].reduce((sum, { crl }) => sum + (crl?.size ?? 0), 0);
    for (const [oldest, { crl }] of this.#kept) {
      if (bytes <= MOST_KEPT_BYTES && this.#kept.size <= MOST_KEPT) break;
      this.#kept.delete(oldest);
      bytes -= crl?.size ?? 0;
    }
    return fetched;
  }
}
