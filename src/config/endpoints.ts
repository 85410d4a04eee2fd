// A sync's `serves`: the TLS endpoints that should present its leaf.
import { isIPv4, isIPv6 } from "node:net";
import * as z from "zod";
import { toHostName } from "./hosts.ts";
import type { Complain } from "./problems.ts";
import { fill, placeholdersIn, type Values } from "./template.ts";

const HTTPS_PORT = 443;
const DEFAULT_GRACE_MINUTES = 60;
const ADDRESS = /^(?:\[(?<ipv6>[^\]]+)\]|(?<host>[^:]+))(?::(?<port>\d{1,5}))?$/;

const graceMinutes = z
  .number()
  .min(0)
  .optional()
  .describe("How long a rotation may take to be served before the daemon warns; 60 by default.");

const endpoint = z.strictObject({
  address: z.string().min(1).describe("HOST:PORT or [IPV6]:PORT. The port is 443 by default."),
  serverName: z.string().min(1).optional().describe("The name to ask for; by default the host, or a name of the leaf."),
  graceMinutes,
});

export const servingKeys = {
  serves: z.array(endpoint).default([]).describe("The TLS endpoints that should present the stored leaf."),
  graceMinutes,
};

type RawServing = z.infer<z.ZodObject<typeof servingKeys>>;

export interface Endpoint {
  /** As the config has it. */
  address: string;
  /** A host name or an IP address. */
  host: string;
  port: number;
  serverName?: string;
  graceMs: number;
  /** A pattern's match does not make a host name of its host or server name, so it is never dialled. */
  isInvalid?: boolean;
}

export function buildEndpoints(raw: RawServing, complain: Complain): Endpoint[] {
  if (raw.graceMinutes !== undefined && !raw.serves.length) complain(["graceMinutes"], "applies only with `serves`.");
  return raw.serves.map(({ address, serverName, graceMinutes = raw.graceMinutes ?? DEFAULT_GRACE_MINUTES }, index) => {
    const { ipv6, host = "", port = HTTPS_PORT } = ADDRESS.exec(address)?.groups ?? {};
    const isHost = ipv6 ? isIPv6(ipv6) : isIPv4(host) || canBeHostName(host);
    if (!isHost || Number(port) < 1 || Number(port) > 65_535) {
      const message =
        'must be HOST:PORT, such as "shop.example.com:443" or "[2001:db8::1]:443", with no scheme or path.';
      complain(["serves", index, "address"], message);
    }
    if (serverName !== undefined && !canBeHostName(serverName)) {
      complain(["serves", index, "serverName"], "must be a host name, with no port or wildcard, and no IP address.");
    }
    return { address, host: ipv6 ?? host, port: Number(port), serverName, graceMs: graceMinutes * 60_000 };
  });
}

function canBeHostName(template: string): boolean {
  const samples = new Map(placeholdersIn(template).map((name) => [name, "a"]));
  return toHostName(fill(template, samples)) !== undefined;
}

/** Whoever can name a source chooses a match's text, which must not turn into another port or an IP address. */
export function fillEndpoint(template: Endpoint, values: Values): Endpoint {
  const staysHostName = (text: string) => !placeholdersIn(text).length || toHostName(fill(text, values)) !== undefined;
  return {
    ...template,
    address: fill(template.address, values),
    host: fill(template.host, values),
    serverName: template.serverName && fill(template.serverName, values),
    isInvalid: !staysHostName(template.host) || !staysHostName(template.serverName ?? ""),
  };
}
