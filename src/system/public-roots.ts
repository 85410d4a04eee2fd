// The roots that Node trusts: its own list, and the file that NODE_EXTRA_CA_CERTS names.
import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Certificate } from "../model/material.ts";

const PEM_BLOCK = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

let loaded: { path?: string; roots: X509Certificate[] } | undefined;

/** Parsing the roots takes longer than an idle sync does, so it waits until a guard asks. */
export function hasPublicIssuer(certificate: Certificate): boolean {
  const path = process.env.NODE_EXTRA_CA_CERTS;
  if (!loaded || loaded.path !== path) loaded = { path, roots: [...builtInRoots(), ...extraRoots(path)] };
  const child = certificate.x509();
  return loaded.roots.some((root) => child.checkIssued(root) && child.verify(root.publicKey));
}

const builtInRoots = () => process.getBuiltinModule("node:tls").rootCertificates.map((pem) => new X509Certificate(pem));

/** Node ignores a file that it cannot load, and so does this. */
function extraRoots(path?: string): X509Certificate[] {
  try {
    const blocks = path ? readFileSync(path, "latin1").match(PEM_BLOCK) : undefined;
    return (blocks ?? []).map((pem) => new X509Certificate(pem));
  } catch {
    return [];
  }
}
