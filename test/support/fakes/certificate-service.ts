// What the servers of the three certificate services share.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { Control } from "./control.ts";

/**
 * A set is `{ certificate, chain, key }`, each in PEM. Each server adds `config`, `stop()` and:
 *
 *   put(name, set, tags)  a foreign import; gives the ARN or id
 *   current(name)         the set that is served, or undefined
 *   versions(name)        every set that was imported, oldest first
 *   ids(name)             the ARN or id of each certificate of that name
 *   tags(name)            its tags or labels
 *   limits                the documented rates, as `{ title, calls, seconds, covers(call) }`
 */
export class CertificateService extends Control {
  now = () => Date.now();

  handle(call, answer) {
    call.at = this.now();
    return super.handle(call, answer);
  }

  /** The most calls that arrived within one period of a limit. */
  peak({ seconds, covers }) {
    const times = this.calls.filter(covers).map(({ at }) => at);
    let most = 0;
    let first = 0;
    for (const [last, time] of times.entries()) {
      while (time - times[first] >= seconds * 1000) first++;
      most = Math.max(most, last - first + 1);
    }
    return most;
  }
}

/** The set of a leaf and its issuers from pki.ts. */
export const setOf = (leaf, ...chain) => ({
  certificate: leaf.pem,
  chain: chain.map(({ pem }) => pem).join(""),
  key: leaf.keyPem,
});

export const pemBlocks = (text, label = "CERTIFICATE") =>
  text.match(new RegExp(`-----BEGIN ${label}-----\\n[^-]+-----END ${label}-----\\n?`, "g")) ?? [];

/** `rsa 2048`, `ec prime256v1` or `ed25519`. */
export function keyKind(certificate) {
  const { asymmetricKeyType, asymmetricKeyDetails } = new X509Certificate(certificate).publicKey;
  return `${asymmetricKeyType} ${asymmetricKeyDetails.modulusLength ?? asymmetricKeyDetails.namedCurve ?? ""}`.trim();
}

/** Why a service that takes these kinds of key would turn the set away, if it would. */
export function whyInvalid({ certificate, chain, key }, kinds) {
  try {
    if (pemBlocks(certificate).length !== 1) return "The certificate field must contain one certificate.";
    const path = [certificate, ...pemBlocks(chain)].map((pem) => new X509Certificate(pem));
    if (!path[0].checkPrivateKey(createPrivateKey(key))) return "The private key does not match the certificate.";
    if (!kinds.includes(keyKind(certificate))) return "The key algorithm is not supported.";
    const isOrdered = path.slice(1).every((issuer, index) => path[index].verify(issuer.publicKey));
    return isOrdered ? undefined : "The chain is not valid.";
  } catch {
    return `Cannot parse ${key}`;
  }
}
