// Downloads what a certificate's AIA address offers. Whoever made the certificate chose the address, and the reply.
import type { HostList } from "../../config/hosts.ts";
import { readStructures, startsAsDer } from "../../decode/asn1/structures.ts";
import { DecodeContext, SourceState } from "../../decode/context.ts";
import { readCertificate } from "../../decode/x509/certificate.ts";
import { errorCode, Refusal } from "../../model/errors.ts";
import type { Certificate } from "../../model/material.ts";
import { codeWord } from "../../stores/transport/failure.ts";
import { send } from "../../stores/transport/http.ts";
import { type Download, listedUrl } from "./addresses.ts";

const MOST_KIB = 128;
const MOST_REDIRECTS = 3;
const DEADLINE_SECONDS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const PEM_BLOCK = /-----BEGIN (?:CERTIFICATE|PKCS7|CMS)-----([^-]+)-----END /g;

const failure = (why: string): Download => ({ certificates: [], failure: why });

export async function download(first: URL, hosts: HostList): Promise<Download> {
  const signal = AbortSignal.timeout(DEADLINE_SECONDS * 1000);
  let url = first;
  try {
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      const { status, headers, bytes } = await send(url.href, { signal, maxBytes: MOST_KIB * 1024 });
      if (status === 200) return { certificates: await certificatesIn(bytes, first) };
      if (!REDIRECTS.includes(status) || !headers.location) return failure(`answered HTTP ${status}`);
      const next = listedUrl(headers.location, hosts, url);
      if (!next) return failure("redirects to an address that is not listed");
      url = next;
    }
    return failure(`redirects more than ${MOST_REDIRECTS} times`);
  } catch (error) {
    if (error instanceof Refusal) return failure("gave a damaged reply");
    if (signal.aborted) return failure(`gave no whole reply within ${DEADLINE_SECONDS} seconds`);
    if (errorCode(error) === "REPLY_TOO_LARGE") return failure(`gave a reply of over ${MOST_KIB} KiB`);
    return failure(`cannot be reached (${codeWord(errorCode(error))})`);
  }
}

/** Certificates and PKCS#7, as DER or PEM. Unlike a source, a reply is never unpacked or decrypted, and has no keys. */
async function certificatesIn(bytes: Buffer, { host }: URL): Promise<Certificate[]> {
  const context = new DecodeContext(new SourceState(), `fetched from ${host}`);
  const structures = startsAsDer(bytes) ? [bytes] : pemBlocksIn(bytes);
  const certificates: Certificate[] = [];
  for (const structure of structures) {
    for (const item of (await readStructures(structure, context)).items) {
      if (item.kind === "certificate") certificates.push(readCertificate(item.der, context));
    }
  }
  return certificates;
}

const pemBlocksIn = (bytes: Buffer): Buffer[] =>
  [...bytes.toString("latin1").matchAll(PEM_BLOCK)].map(([, base64 = ""]) => Buffer.from(base64, "base64"));
