// Which proxy an address goes through. NO_PROXY is read as Go reads it, since clusters set it for kubectl and Terraform.
import { BlockList, isIP } from "node:net";
import { isLoopback } from "./endpoint.ts";

/** A URL's host name, without the brackets of an IPv6 address. */
export const bareHost = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, "");

export const portOf = ({ port, protocol }: URL): number => Number(port) || (protocol === "https:" ? 443 : 80);

/** Marks a failure as the proxy's. Only a code gets through the SDKs, and `networkFailure` explains it. */
export const proxyError = (cause: string): Error =>
  Object.assign(new Error("the proxy failed"), { code: `PROXY_${cause}` });

/** The proxy that HTTPS_PROXY or HTTP_PROXY gives to a URL, unless NO_PROXY exempts it. */
export function proxyFor(url: string): URL | undefined {
  const target = new URL(url);
  const setting = proxyVariable(target.protocol === "https:" ? "https_proxy" : "http_proxy").trim();
  if (!setting) return undefined;
  const exemptions = proxyVariable("no_proxy")
    .toLowerCase()
    .split(/[\s,]+/);
  if (exemptions.some((entry) => exempts(entry, target))) return undefined;

  const address = setting.includes("://") ? setting : `http://${setting}`;
  const isUsable = /^https?:/i.test(address) && URL.canParse(address);
  // A proxy on another machine would reach its own loopback, not ours.
  if (isLoopback(url) && !(isUsable && isLoopback(address))) return undefined;
  if (!isUsable) throw proxyError("INVALID_URL");
  return new URL(address);
}

/** An entry is `*`, an address or CIDR range, or a domain with its subdomains. It may end in a port. */
function exempts(entry: string, target: URL): boolean {
  if (entry === "*") return true;
  const host = bareHost(target);
  const [, name = entry, port] = /^(\[.+\]|[^:]+)(?::(\d+))?$/.exec(entry) ?? [];
  if (port && Number(port) !== portOf(target)) return false;
  if (isIP(host)) return isInRange(host, name.replace(/^\[|\]$/g, ""));
  const domain = name.replace(/^\*?\./, "");
  return domain !== "" && (host === domain || host.endsWith(`.${domain}`));
}

function isInRange(address: string, range: string): boolean {
  const [family, width] = isIP(address) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [network = "", bits = `${width}`] = range.split("/");
  if (isIP(network) !== isIP(address) || !/^\d+$/.test(bits) || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}

/** A proxy variable, in either case. */
export const proxyVariable = (name: string): string => process.env[name] || process.env[name.toUpperCase()] || "";
