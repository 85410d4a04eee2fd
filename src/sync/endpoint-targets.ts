// Asks an endpoint of `serves` which certificates it presents.
import { isIP, isIPv6 } from "node:net";
import { covers } from "../canon/certificates.ts";
import type { Endpoint } from "../config/endpoints.ts";
import { toHostName, withoutFinalDot } from "../config/hosts.ts";
import { errorCode } from "../model/errors.ts";
import type { Certificate } from "../model/material.ts";
import { codeWord } from "../stores/transport/failure.ts";
import { type Clock, endsWithin } from "../system/clock.ts";

const LOOKUP_DEADLINE_MS = 5000;
export const NO_ROUTE = ["ENETUNREACH", "EADDRNOTAVAIL", "EAFNOSUPPORT"];

export interface Answer {
  ip: string;
  /** The leaf, then the issuers that were sent. */
  certificates: Certificate[];
  /** The code of the error that kept the handshake from ending. */
  failure?: string;
}

/** Dials every IP address of the host, for a certificate like the stored `leaf`. Throws if the host does not resolve. */
export async function askEndpoint(
  endpoint: Endpoint,
  leaf: Certificate,
  clock: Clock,
): Promise<{ serverName?: string; answers: Answer[] }> {
  // Few passes ask an endpoint, and Node is slow to load its modules for TLS and DNS.
  const { presentedBy } = await import("../system/handshake.ts");
  const serverName = serverNameOf(endpoint, leaf);
  const ask = (ip: string): Promise<Answer> =>
    presentedBy({ ip, port: endpoint.port, serverName }, leaf.keyType).then(
      (certificates) => ({ ip, certificates }),
      (error) => ({ ip, certificates: [], failure: codeWord(errorCode(error)) }),
    );
  const all = await Promise.all((await resolveHost(endpoint.host, clock)).map(ask));
  // Many clusters have no IPv6. That says nothing about a server, as long as it can be asked at another address.
  const routable = all.filter(({ ip, failure = "" }) => !(isIPv6(ip) && NO_ROUTE.includes(failure)));
  return { serverName, answers: routable.length ? routable : all };
}

async function resolveHost(host: string, clock: Clock): Promise<string[]> {
  if (isIP(host)) return [host];
  const { lookup } = await import("node:dns/promises");
  const found = lookup(toHostName(host) ?? host, { all: true });
  if (!(await endsWithin(clock, LOOKUP_DEADLINE_MS, found))) {
    throw Object.assign(new Error("no answer"), { code: "ETIMEDOUT" });
  }
  return [...new Set((await found).map(({ address }) => address))].sort();
}

/** An IP address cannot be a server name. Unless the leaf is for that address, clients come with one of its names. */
function serverNameOf({ serverName, host }: Endpoint, leaf: Certificate): string | undefined {
  const candidates = [serverName ?? host];
  if (!covers(leaf, host)) candidates.push(...leaf.names, ...leaf.names.map((name) => name.replace(/^\*\./, "www.")));
  const name = candidates.map(toHostName).find(Boolean);
  return name && withoutFinalDot(name);
}
