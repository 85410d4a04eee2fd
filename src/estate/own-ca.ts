// A job that runs its own CA may store that CA's certificate and key beside the leaf. As a set of their own, they could be
// undone without the leaf that they issued. So the certificate counts as that leaf's CA, and no sync keeps the key.
import { isIssuedBy } from "../canon/certificates.ts";
import { asBundle, type PlacedGroup, type PlacedValue } from "./trust-lists.ts";

/** `values` are all those that were arranged. */
export function isIssuerBesideLeaf({ leaf: ca, members }: PlacedGroup, values: PlacedValue[]): boolean {
  if (!ca?.isCa) return false;
  const beside = values.filter(({ secret }) => secret === members[0]?.value.secret);
  return beside.some(
    ({ material: { certificates } }) =>
      certificates.some(({ isCa }) => !isCa) && certificates.some((one) => isIssuedBy(one, ca)),
  );
}

/** A value that has both the certificate and the key is no bundle, and is left alone like the key. */
export function splitIssuer({ members }: PlacedGroup): PlacedGroup[] {
  return members.map((member) =>
    member.value.hasKey ? { kind: "certificate", members: [member], isCaKey: true } : asBundle(member),
  );
}
