// Asks one IP address which certificates it presents.
import {
  connect,
  createSecureContext,
  type DetailedPeerCertificate,
  type SecureContext,
  type TLSSocket,
} from "node:tls";
import { distinct } from "../canon/certificates.ts";
import { DecodeContext, SourceState } from "../decode/context.ts";
import { readCertificate } from "../decode/x509/certificate.ts";
import type { Certificate } from "../model/material.ts";

export const HANDSHAKE_DEADLINE_MS = 5000;

export interface Target {
  ip: string;
  port: number;
  serverName?: string;
}

/** The signatures that a key of each type can make. A server with several certificates chooses by them. */
const SIGNATURES: Record<string, string> = {
  rsa: "rsa_pss_rsae_sha256:rsa_pss_rsae_sha384:rsa_pss_rsae_sha512:RSA+SHA256:RSA+SHA384:RSA+SHA512",
  ec: "ECDSA+SHA256:ECDSA+SHA384:ECDSA+SHA512",
  ed25519: "ed25519",
};

/** The leaf, then those of its issuers that the server sent. It prefers a leaf with this type of key. */
export async function presentedBy(target: Target, keyType: string): Promise<Certificate[]> {
  const presented = await handshake(target, contextFor());
  const signatures = SIGNATURES[keyType];
  if (presented[0]?.keyType === keyType || !signatures) return presented;
  // A server that has no certificate of that type ends this handshake.
  return handshake(target, contextFor(signatures)).catch(() => presented);
}

/** Node completes a peer's chain from the CAs that it trusts, so it is given none. */
const contextFor = (sigalgs?: string): SecureContext => createSecureContext({ ca: [], sigalgs });

async function handshake({ ip, port, serverName }: Target, secureContext: SecureContext): Promise<Certificate[]> {
  // Nothing is sent over the connection. What the server presents is judged by the stored leaf, and not by any CA.
  const socket = connect({ host: ip, port, servername: serverName, secureContext, rejectUnauthorized: false });
  const timeOut = () => socket.destroy(Object.assign(new Error("no handshake"), { code: "ETIMEDOUT" }));
  const deadline = setTimeout(timeOut, HANDSHAKE_DEADLINE_MS);
  try {
    await new Promise((resolve, reject) => socket.on("secureConnect", resolve).on("error", reject));
    return chainOf(socket);
  } finally {
    clearTimeout(deadline);
    socket.destroy();
  }
}

/** Node's linked list leaves out a second issue of a CA, so the certificates are also read in the order sent. */
function chainOf(socket: TLSSocket): Certificate[] {
  const linked = new Set<DetailedPeerCertificate>();
  // A root is linked to itself.
  for (let one = socket.getPeerCertificate(true); one?.raw && !linked.has(one); one = one.issuerCertificate)
    linked.add(one);
  const ders = [...linked].map(({ raw }) => raw);
  for (let one = socket.getPeerX509Certificate(); one; one = one.issuerCertificate) ders.push(one.raw);
  const context = new DecodeContext(new SourceState(), "the server's certificate");
  return distinct(ders.map((der) => readCertificate(der, context)));
}
