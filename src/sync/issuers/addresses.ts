import type { HostList } from "../../config/hosts.ts";
import type { Certificate } from "../../model/material.ts";

const MOST_ADDRESSES = 3;

/** What an address gave. None of it is verified yet. */
export interface Download {
  certificates: Certificate[];
  /** Completes a sentence whose subject is the address. */
  failure?: string;
}

/** The address as it will be requested; undefined unless it is HTTP or HTTPS on a listed host. */
export function listedUrl(text: string, hosts: HostList, base?: URL): URL | undefined {
  if (!URL.canParse(text, base?.href)) return undefined;
  const url = new URL(text, base);
  if (!["http:", "https:"].includes(url.protocol) || !hosts.includes(url)) return undefined;
  // A certificate must not make us log in anywhere.
  url.username = "";
  url.password = "";
  url.hash = "";
  return url;
}

/** Those of a certificate's addresses that may be asked, in its own order. */
export const listedUrls = (texts: string[], hosts: HostList): URL[] =>
  texts.flatMap((text) => listedUrl(text, hosts) ?? []).slice(0, MOST_ADDRESSES);

export const issuerAddresses = ({ issuerUrls }: Certificate, hosts: HostList): URL[] => listedUrls(issuerUrls, hosts);
