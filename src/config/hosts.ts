// Host names as a config gives them: one by one, or as globs.
import { isIP, isIPv4, isIPv6 } from "node:net";
import { domainToASCII } from "node:url";

const LONGEST_HOST_NAME = 253;

/** The name in lower-case ASCII. Undefined for any other text, and for every spelling of an IP address. */
export function toHostName(text: string): string | undefined {
  if (!/^[\p{L}\p{M}\p{N}_.-]+$/u.test(text)) return undefined;
  const name = domainToASCII(text);
  const isWellFormed = /^([\w-]{1,63}\.)*[\w-]{1,63}\.?$/.test(name) && name.length <= LONGEST_HOST_NAME;
  return isWellFormed && !isIP(name) ? name : undefined;
}

export const withoutFinalDot = (host: string): string => host.replace(/\.$/, "");

const withoutBrackets = (host: string): string => host.replace(/^\[(.*)\]$/, "$1");

/** The hosts that `fetchIssuers` allows. */
export interface HostList {
  globs: string[];
  /** Goes by the host as the URL parser spells it, which is the one that a request would reach. */
  includes(url: URL): boolean;
}

export const HOST_GLOB_RULE =
  'must be a host name, an IP address or a glob such as "*.example.com", with no scheme, port or path.';

/** The glob as a URL would spell its host; undefined if it is none. */
export function toHostGlob(text: string): string | undefined {
  const host = withoutBrackets(text);
  if (isIPv6(host) && URL.canParse(`http://[${host}]`)) return withoutBrackets(new URL(`http://[${host}]`).hostname);
  if (isIPv4(host)) return host;
  if (/[*?]/.test(text)) return /^[\w.*?-]+$/.test(text) ? withoutFinalDot(text.toLowerCase()) : undefined;
  const name = toHostName(text);
  return name && withoutFinalDot(name);
}

/** Takes what `toHostGlob` gave. `*` stands for any text, dots included, and `?` for one character. */
export function hostList(globs: string[]): HostList {
  const matchers = globs.map(matcherOf);
  return {
    globs,
    includes({ hostname }) {
      const host = withoutFinalDot(withoutBrackets(hostname));
      return host.length <= LONGEST_HOST_NAME && matchers.some((matches) => matches(host));
    },
  };
}

function matcherOf(glob: string): (host: string) => boolean {
  if (!/[*?]/.test(glob)) return (host) => host === glob;
  if (glob === "*") return () => true;
  const pattern = new RegExp(`^${glob.replaceAll(".", "\\.").replaceAll("?", ".").replace(/\*+/g, ".*")}$`);
  // Anybody can register a name that begins with "10.0.", so a glob of numbers stands for addresses alone.
  const isForAddresses = /\d/.test(glob) && /^[\d.*?]+$/.test(glob);
  return (host) => (isForAddresses ? isIPv4(host) : !isIP(host)) && pattern.test(host);
}
