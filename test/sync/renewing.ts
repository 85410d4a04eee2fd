// A stored certificate, and renewals for it.
import { generateKeyPairSync } from "node:crypto";
import { expect, onTestFinished, vi } from "vitest";
import { authority, issue, jsonFormat, pems } from "../support/pki.ts";
import { issuing, project, root, site } from "../support/project.ts";

export const HOST = "www.example.test";
export const current = site(100, { usages: ["server", "client"] });
export const storing = (stored, sync = {}) => project(sync, { "store/shop": stored });
export const serving = (sync = {}) => storing(jsonFormat(current, issuing), sync);
export const setOf = (leaf, ...chain) => pems(leaf, ...chain) + leaf.keyPem;
export const from = (issuer, options = {}) => issue(HOST, issuer, { days: [-1, 89], ...options });
export const rsa = (modulusLength) => generateKeyPairSync("rsa", { modulusLength }).privateKey;

export const otherRoot = authority("Other Root");
export const otherCa = authority("Other CA", otherRoot);
export const temporary = from(authority("cert-manager.local"));

export const lastCa = authority("Last CA", root, { pathLength: 0 });
export const subCa = authority("Sub CA", lastCa);

/** A leaf and its chain, under a new CA with these options. */
export function under(options) {
  const ca = authority("New CA", root, options);
  return [from(ca), ca];
}

/** Makes these roots public, as NODE_EXTRA_CA_CERTS does. */
export function trusting(shop, ...roots) {
  vi.stubEnv("NODE_EXTRA_CA_CERTS", shop.put({ "roots.pem": pems(...roots) }).path("roots.pem"));
  onTestFinished(() => vi.unstubAllEnvs());
  return shop;
}

export async function warningsOfWrite(shop) {
  const { status, events } = await shop.sync();
  expect([status, events("written").length > 0]).toEqual([0, true]);
  return events("warning");
}
