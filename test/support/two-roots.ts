// An old and a new root of the same name, each with an intermediate and the leaves of two sites.
import { vi } from "vitest";
import { authority, bundleFormat, issue, pems } from "./pki.ts";

export const HOUR = 3_600_000;
export const skip = (ms) => vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms, shouldAdvanceTime: true });
export const [oldRoot, newRoot] = [authority("Root"), authority("Root", undefined, { days: [-5, 3000] })];
export const [oldCa, newCa] = [authority("Issuing", oldRoot), authority("Issuing", newRoot, { days: [-5, 3000] })];
export const both = bundleFormat(oldRoot, newRoot);

export function leafOf(name, ca, age, options = {}) {
  const leaf = issue(`${name}.example.test`, ca, { days: [-age, 300], ...options });
  return { ...leaf, drop: pems(leaf, ca) + leaf.keyPem };
}
export const [oldA, oldB, newA, newB] = [
  leafOf("a", oldCa, 9),
  leafOf("b", oldCa, 9),
  leafOf("a", newCa, 1),
  leafOf("b", newCa, 1),
];
