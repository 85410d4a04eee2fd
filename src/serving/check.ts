import { isIssuedBy, isValidAt, subjectAndKey } from "../canon/certificates.ts";
import type { Endpoint } from "../config/endpoints.ts";
import { type EndpointState, worstOf } from "../model/endpoint-state.ts";
import { errorCode } from "../model/errors.ts";
import type { Certificate } from "../model/material.ts";
import { isoTime, listed } from "../model/text.ts";
import { codeWord } from "../stores/transport/failure.ts";
import { type Answer, askEndpoint, NO_ROUTE } from "../sync/endpoint-targets.ts";
import type { Clock } from "../system/clock.ts";
import { HANDSHAKE_DEADLINE_MS } from "../system/handshake.ts";
import type { StoredSet } from "./stored-set.ts";

interface Verdict {
  state: EndpointState;
  /** Why it is not current, and what to do. It completes a sentence whose subject is the address. */
  reason?: string;
}

export interface IpCheck extends Verdict {
  ip: string;
  /** The leaf that it presents. */
  leaf?: Certificate;
}

export interface EndpointCheck {
  endpoint: Endpoint;
  /** The worst of its IP addresses' states. */
  state: EndpointState;
  message?: string;
  serverName?: string;
  ips: IpCheck[];
}

/** Dials every IP address of an endpoint. */
export async function checkEndpoint(endpoint: Endpoint, stored: StoredSet, clock: Clock): Promise<EndpointCheck> {
  const { address } = endpoint;
  const unreachable = (why: string): EndpointCheck => ({
    endpoint,
    state: "unreachable",
    message: `${address} ${why}`,
    ips: [],
  });
  if (endpoint.isInvalid) {
    return unreachable("is not dialled, since the pattern's match makes no host name. Rename or `exclude` the source.");
  }
  let asked: { serverName?: string; answers: Answer[] };
  try {
    asked = await askEndpoint(endpoint, stored.leaf, clock);
  } catch (error) {
    return unreachable(`does not resolve (${codeWord(errorCode(error))}). Check the name, and DNS.`);
  }

  const { serverName, answers } = asked;
  const ips = answers.map((answer) => judge(answer, stored, clock.now()));
  const { state, reason } = worstOf(ips);
  const affected = ips.filter((one) => one.state === state).map(({ ip }) => ip);
  const subject = affected.length < ips.length ? `${address} at ${listed(affected)}` : address;
  return { endpoint, state, message: reason && `${subject} ${reason}`, serverName, ips };
}

function judge({ ip, certificates: [leaf, ...issuers], failure }: Answer, stored: StoredSet, now: number): IpCheck {
  if (failure) return { ip, state: "unreachable", reason: whyUnreachable(failure) };
  if (!leaf) return { ip, state: "unreachable", reason: "presents no certificate. Check the server." };
  return { ip, leaf, ...compare(leaf, issuers, stored, now) };
}

function compare(leaf: Certificate, issuers: Certificate[], stored: StoredSet, now: number): Verdict {
  if (leaf.sha256 !== stored.leaf.sha256) {
    const reason =
      `presents ${describe(leaf)}, and not the stored ${describe(stored.leaf)}. ` +
      "Reload the server, or apply whatever deploys its certificate.";
    return { state: "stale", reason };
  }
  const why = whyChainDiffers(leaf, issuers, stored, now);
  if (!why) return { state: "current" };
  const reason = `presents the stored leaf ${why}. Give the server the whole stored chain, as in format \`fullchain\`.`;
  return { state: "incomplete_chain", reason };
}

function whyChainDiffers(leaf: Certificate, sent: Certificate[], stored: StoredSet, now: number): string | undefined {
  const known = [...stored.certificates, ...sent];
  for (const issuer of stored.chain) {
    if (sent.some(({ sha256 }) => sha256 === issuer.sha256)) continue;
    // Another issue of the same CA serves a client as well, unless it has expired or leads to another root.
    const issues = sent.filter((one) => subjectAndKey(one) === subjectAndKey(issuer) && isValidAt(one, now));
    if (issues.some((one) => haveSameIssuer(one, issuer, known))) continue;
    return issues[0]
      ? `with a chain to another root: "${issuer.subject}" as issued by "${issues[0].issuer}", and not by the stored chain's "${issuer.issuer}"`
      : `without its issuer "${issuer.subject}"`;
  }
  const missing = stored.recordedChain.findIndex((start) => !sent.some(({ sha256 }) => sha256.startsWith(start)));
  if (missing < 0) return undefined;
  return sent[missing]
    ? "with another chain than the imported one"
    : `without its issuer "${(sent.at(-1) ?? leaf).issuer}"`;
}

/** A CA's successor can have the same name, so its key is compared too: by identifier, and where it is known by signature. */
function haveSameIssuer(a: Certificate, b: Certificate, known: Certificate[]): boolean {
  if (a.authorityKeyId && b.authorityKeyId && a.authorityKeyId !== b.authorityKeyId) return false;
  return a.issuerId === b.issuerId && known.every((parent) => isIssuedBy(a, parent) === isIssuedBy(b, parent));
}

const describe = ({ subject, sha256, notAfter }: Certificate): string =>
  `"${subject}" (${sha256.slice(0, 8)}, valid to ${isoTime(notAfter).slice(0, 10)})`;

function whyUnreachable(code: string): string {
  if (code === "ETIMEDOUT") {
    return `gives no TLS handshake within ${HANDSHAKE_DEADLINE_MS / 1000} seconds. Check the server, and any firewall on the way.`;
  }
  if (NO_ROUTE.includes(code)) {
    return `has no route from here (${code}). Give an address that this machine can reach.`;
  }
  if (code === "ECONNREFUSED" || code === "EHOSTUNREACH") {
    return `takes no connection (${code}). Check the address, and that the server runs.`;
  }
  return `ends the TLS handshake (${code}). Check that the port speaks TLS 1.2 or later, and knows the server name.`;
}
