// Tells a leaf's chain from a list of CAs to trust that happens to contain the same certificates today.
// A chain is rewritten to fit each leaf, which would delete a CA that a job adds to a trust list.
import { isIssuedBy, isSelfSigned } from "../canon/certificates.ts";
import type { Group, Member } from "../inspect/arrange.ts";
import type { SurveyedValue } from "../inspect/survey.ts";
import { wordsOf } from "../model/text.ts";
import type { Secret } from "./secrets.ts";

export type PlacedValue = SurveyedValue & { secret: Secret };
export type PlacedGroup = Group<PlacedValue> & { otherUses?: PlacedValue[]; isCaKey?: boolean };

const CHAIN_NAME = /chain|intermediate/i;
const TRUST_WORD = /^((ssl|tls|client|root)?cas?(certs?|crt|bundle|file|pem)?|roots?|trust.*|anchors?)$/;

/** The group without its trust lists, and then each of those as a bundle. */
export function separateTrustLists(group: PlacedGroup): PlacedGroup[] {
  const leafSecret = group.members.find(({ parts }) => parts.leaf)?.value.secret;
  const lists = group.members.filter((member) => isTrustList(member, leafSecret));
  const members = group.members.filter((member) => !lists.includes(member));
  // A root issued this leaf. If a later one has an intermediate, the job can only put that in the leaf's own value.
  const { leaf } = group;
  const beside = leafSecret?.values.flatMap(({ material }) => material.certificates) ?? [];
  const hasIntermediate = leaf && beside.some((ca) => !isSelfSigned(ca) && isIssuedBy(leaf, ca));
  const needsRoomForChain = !hasIntermediate && !group.members.some(({ parts }) => parts.chain);
  return [{ ...group, members: needsRoomForChain ? members.map(withChain) : members }, ...lists.map(asBundle)];
}

function isTrustList({ value, parts, hasRoot }: Member<PlacedValue>, leafSecret?: Secret): boolean {
  if (parts.root) return true;
  if (!parts.chain || parts.leaf) return false;
  // In another secret, only the leaf's own sync can keep the intermediates in step with it.
  if (value.secret !== leafSecret && !hasRoot) return false;
  const name = (value.field ?? value.secret.reference.name).split("/").at(-1) ?? "";
  const hasTrustWord = wordsOf(name).some((word) => TRUST_WORD.test(word));
  return CHAIN_NAME.test(name) ? hasRoot && hasTrustWord : hasRoot || hasTrustWord;
}

function withChain(member: Member<PlacedValue>): Member<PlacedValue> {
  const takesChain = member.parts.leaf && member.value.layout.container === "pem";
  return takesChain ? { ...member, parts: { ...member.parts, chain: true } } : member;
}

export const asBundle = ({ value }: Member<PlacedValue>): PlacedGroup => ({
  kind: "bundle",
  members: [{ value, parts: { leaf: false, chain: false, key: false }, hasRoot: false }],
});
