// Walks up from a leaf, and finds each issuer that its source lacks: among what is stored, or at its AIA address.
import { canIssue, isIssuedBy, isSelfSigned, named } from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import type { HostList } from "../../config/hosts.ts";
import { Refusal } from "../../model/errors.ts";
import type { Certificate } from "../../model/material.ts";
import type { Clock } from "../../system/clock.ts";
import { type Download, issuerAddresses } from "./addresses.ts";
import type { IssuerDownloads } from "./downloads.ts";

const MOST_MISSING = 6;
/** No request starts after this. */
const DEADLINE_SECONDS = 10;

export interface IssuerSearch {
  leaf: Certificate;
  /** The source's. */
  certificates: Certificate[];
  trust?: Certificate[];
  hosts: HostList;
  /** A stored chain is enough only if it has its root. */
  needsRoot?: boolean;
  /** The issuers that destinations contain for this very leaf. It is called only if something may be missing. */
  stored?(): Promise<Certificate[]>;
  downloads: IssuerDownloads;
  clock: Clock;
}

/** The certificates to add to the source's. Throws `chain_incomplete` if a listed address does not give its issuer. */
export async function findMissingIssuers(search: IssuerSearch): Promise<Certificate[]> {
  const { leaf, hosts, clock } = search;
  const found: Certificate[] = [];
  let end = openEndOf(search, found);
  if (!end || !issuerAddresses(end, hosts).length) return found;

  const stored = (await search.stored?.()) ?? [];
  const downloaded: Certificate[] = [];
  const deadline = clock.monotonic() + DEADLINE_SECONDS * 1000;
  for (let depth = 0; end; depth++) {
    let issuers = issuersAmong(stored, end, leaf.notBefore);
    if (!issuers.length) {
      // A stored chain lacks its root, so only another download could tell that it is whole.
      if (isAmong(stored, end) && isEnough(search, found)) break;
      // A PKCS#7 reply may contain the CAs further up as well.
      issuers = fetchedIssuers(search, downloaded, end);
    }
    if (!issuers.length) {
      if (!issuerAddresses(end, hosts).length) break;
      downloaded.push(...(await fetchIssuer(search, end, deadline)));
      issuers = fetchedIssuers(search, downloaded, end);
    }
    found.push(...issuers);

    const next = openEndOf(search, found);
    if (next?.sha256 === end.sha256) throw incomplete(end, "the issuers that are published for it form a loop");
    if (next && depth + 1 >= MOST_MISSING) throw incomplete(leaf, `more than ${MOST_MISSING} issuers are missing`);
    end = next;
  }
  return found;
}

/** The last certificate of the chain so far; undefined once the chain has reached a root. */
function openEndOf({ leaf, certificates, trust = [] }: IssuerSearch, found: Certificate[]): Certificate | undefined {
  const pool = [...certificates, ...trust, ...found];
  const last = buildChain(leaf, pool).at(-1) ?? leaf;
  return pool.some((root) => isIssuedBy(last, root) && isSelfSigned(root)) ? undefined : last;
}

/** Whether the chain reaches `trust` and its root, where those are asked for. */
function isEnough({ leaf, certificates, trust, needsRoot, clock }: IssuerSearch, found: Certificate[]): boolean {
  try {
    buildChain(leaf, [...certificates, ...found], { trust, includeRoot: needsRoot, now: clock.now() });
    return true;
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

const isAmong = (certificates: Certificate[], one: Certificate): boolean =>
  certificates.some(({ sha256 }) => sha256 === one.sha256);

function issuersAmong(candidates: Certificate[], child: Certificate, validUntil: number): Certificate[] {
  return candidates.filter((one) => {
    const mayIssue = !one.isPrecertificate && canIssue(one);
    return mayIssue && one.notAfter >= validUntil && isIssuedBy(child, one);
  });
}

/** CAs go on publishing cross-signed certificates that have expired, and those would break a chain for some clients. */
function fetchedIssuers({ leaf, clock }: IssuerSearch, candidates: Certificate[], child: Certificate): Certificate[] {
  const withinLeafsLife = Math.min(Math.max(clock.now(), leaf.notBefore), leaf.notAfter);
  return issuersAmong(candidates, child, withinLeafsLife);
}

/** The first reply that contains the child's issuer. */
async function fetchIssuer(search: IssuerSearch, child: Certificate, deadline: number): Promise<Certificate[]> {
  const { hosts, downloads, clock } = search;
  const hasIssuer = ({ certificates }: Download) => fetchedIssuers(search, certificates, child).length > 0;
  const failures: string[] = [];
  for (const url of issuerAddresses(child, hosts)) {
    if (clock.monotonic() > deadline)
      throw incomplete(child, `the chain took over ${DEADLINE_SECONDS} seconds to fetch`);
    const download = await downloads.get(url, hosts, hasIssuer);
    if (hasIssuer(download)) return download.certificates;
    failures.push(`${url.host} ${download.failure ?? "gave no unexpired CA whose key verifies its signature"}`);
  }
  throw incomplete(child, failures.join(", and "));
}

const incomplete = (child: Certificate, why: string): Refusal =>
  new Refusal(
    "chain_incomplete",
    `the issuer "${child.issuer}" of ${named(child)} could not be fetched: ${why}. ` +
      "If that lasts, add the CA's certificates to the source.",
  );
