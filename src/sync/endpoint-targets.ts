// Where to dial an endpoint of `serves`, and which name to ask it for.
import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { covers } from "../canon/certificates.ts";
import type { Endpoint } from "../config/endpoints.ts";
import { toHostName, withoutFinalDot } from "../config/hosts.ts";
import type { Certificate } from "../model/material.ts";
import { type Clock, endsWithin } from "../system/clock.ts";

const LOOKUP_DEADLINE_MS = 5000;

export async function resolveHost(host: string, clock: Clock): Promise<string[]> {
  if (isIP(host)) return [host];
  const found = lookup(toHostName(host) ?? host, { all: true });
  if (!(await endsWithin(clock, LOOKUP_DEADLINE_MS, found))) {
    throw Object.assign(new Error("no answer"), { code: "ETIMEDOUT" });
  }
  return [...new Set((await found).map(({ address }) => address))].sort();
}

/** An IP address cannot be a server name. Unless the leaf is for that address, clients come with one of its names. */
export function serverNameOf({ serverName, host }: Endpoint, leaf: Certificate): string | undefined {
  const candidates = [serverName ?? host];
  if (!covers(leaf, host)) candidates.push(...leaf.names, ...leaf.names.map((name) => name.replace(/^\*\./, "www.")));
  const name = candidates.map(toHostName).find(Boolean);
  return name && withoutFinalDot(name);
}
