// Downloads what a certificate's addresses offer. Whoever made the certificate chose the address, and the reply.
import type { HostList } from "../../config/hosts.ts";
import { TAG } from "../../decode/asn1/der.ts";
import { readStructures } from "../../decode/asn1/structures.ts";
import { DecodeContext, SourceState } from "../../decode/context.ts";
import { readCertificate } from "../../decode/x509/certificate.ts";
import { errorCode, Refusal } from "../../model/errors.ts";
import { MIB } from "../../model/limits.ts";
import type { Certificate } from "../../model/material.ts";
import { codeWord } from "../../stores/transport/failure.ts";
import { sendForStream } from "../../stores/transport/http.ts";
import { type Download, listedUrl } from "./addresses.ts";

const ISSUER_LIMITS = { bytes: 128 * 1024, size: "128 KiB", seconds: 5 };
/** A public CA's shard may reach 70 MB. */
const CRL_LIMITS = { bytes: 80 * MIB, size: "80 MiB", seconds: 60 };
const MOST_SILENT_SECONDS = 5;
const MOST_REDIRECTS = 3;
const REDIRECTS = [301, 302, 303, 307, 308];
const PEM_BLOCK = /-----BEGIN (?:CERTIFICATE|PKCS7|CMS|X509 CRL)-----([^-]+)-----END /g;

export async function downloadIssuers(url: URL, hosts: HostList): Promise<Download> {
  const reply = await download(url, hosts, ISSUER_LIMITS);
  if (typeof reply === "string") return { certificates: [], failure: reply };
  try {
    return { certificates: await certificatesIn(reply, url) };
  } catch (error) {
    if (error instanceof Refusal) return { certificates: [], failure: "gave a damaged reply" };
    throw error;
  }
}

/** The list's DER, not verified yet; or what went wrong. */
export async function downloadCrl(url: URL, hosts: HostList): Promise<Buffer | string> {
  const reply = await download(url, hosts, CRL_LIMITS);
  return typeof reply === "string" ? reply : (structuresIn(reply)[0] ?? "gave no revocation list");
}

/** The reply's bytes; or what went wrong, as the rest of a sentence whose subject is the address. */
async function download(first: URL, hosts: HostList, limits: typeof CRL_LIMITS): Promise<Buffer | string> {
  const controller = new AbortController();
  const abortAfter = (seconds: number) => setTimeout(() => controller.abort(seconds), seconds * 1000);
  const [deadline, silence] = [abortAfter(limits.seconds), abortAfter(MOST_SILENT_SECONDS)];
  const tooLarge = `gave a reply of over ${limits.size}`;
  let url = first;
  try {
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      const response = await sendForStream(url.href, { signal: controller.signal });
      const { statusCode: status = 0, headers } = response;
      if (status === 200 && !(Number(headers["content-length"]) > limits.bytes)) {
        const chunks: Buffer[] = [];
        let length = 0;
        for await (const chunk of response) {
          silence.refresh();
          length += chunk.length;
          if (length > limits.bytes) return tooLarge;
          chunks.push(chunk);
        }
        return Buffer.concat(chunks);
      }
      response.destroy();
      if (status === 200) return tooLarge;
      if (!REDIRECTS.includes(status) || !headers.location) return `answered HTTP ${status}`;
      const next = listedUrl(headers.location, hosts, url);
      if (!next) return "redirects to an address that is not listed";
      url = next;
    }
    return `redirects more than ${MOST_REDIRECTS} times`;
  } catch (error) {
    if (controller.signal.aborted) return `gave no whole reply within ${controller.signal.reason} seconds`;
    return `cannot be reached (${codeWord(errorCode(error))})`;
  } finally {
    clearTimeout(deadline);
    clearTimeout(silence);
  }
}

/** Certificates and PKCS#7. Unlike a source, a reply is never unpacked or decrypted, and has no keys. */
async function certificatesIn(bytes: Buffer, { host }: URL): Promise<Certificate[]> {
  const context = new DecodeContext(new SourceState(), `fetched from ${host}`);
  const certificates: Certificate[] = [];
  for (const structure of structuresIn(bytes)) {
    for (const item of (await readStructures(structure, context)).items) {
      if (item.kind === "certificate") certificates.push(readCertificate(item.der, context));
    }
  }
  return certificates;
}

/** A reply is DER or PEM. */
function structuresIn(bytes: Buffer): Buffer[] {
  if (bytes[0] === TAG.sequence) return [bytes];
  return [...bytes.toString("latin1").matchAll(PEM_BLOCK)].map(([, base64 = ""]) => Buffer.from(base64, "base64"));
}
