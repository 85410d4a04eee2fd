// Fields such as `previous_cert` or `jwt_signing_key` may have the served certificate or its key today, and something
// else tomorrow. A sync that kept them would overwrite that.
import type { Member } from "../inspect/arrange.ts";
import { needOtherOptions } from "../inspect/fit.ts";
import { isSpareField, otherPurposesOf, purposeWordsOf } from "../model/field-names.ts";
import type { PlacedGroup, PlacedValue } from "./trust-lists.ts";

type Placed = Member<PlacedValue>;

export function withoutOtherUses(group: PlacedGroup): PlacedGroup {
  const leaves = group.members.filter(({ parts }) => parts.leaf);
  const main = plainest(leaves);
  if (!main) return group;
  const neighbours = group.members.filter(({ value }) => value.secret === main.value.secret);
  // The set needs a key, whatever its field is called.
  const keys = neighbours.filter(({ parts }) => parts.key);
  const own = [main, plainest(keys, [fieldOf(main)]) ?? main].map(fieldOf);

  const copies = neighbours.filter(({ parts }) => parts.leaf || parts.key);
  const theirs = copies.flatMap((one) => otherPurposesOf(fieldOf(one), own));
  const others = neighbours.filter((one) => purposeWordsOf(fieldOf(one)).some((word) => theirs.includes(word)));
  others.push(...otherEncodings(neighbours.filter((one) => !others.includes(one))));
  return {
    ...group,
    members: group.members.filter((member) => !others.includes(member)),
    otherUses: others.map(({ value }) => value),
  };
}

/** A key may be there twice because its readers need two encodings, and one sync would give both the same. */
function otherEncodings(members: Placed[]): Placed[] {
  const left: Placed[] = [];
  for (const member of members.toSorted((a, b) => fieldOf(b).length - fieldOf(a).length)) {
    const rest = members.filter((one) => one !== member && !left.includes(one));
    const parts = (["leaf", "chain", "key"] as const).filter((part) => member.parts[part]);
    const isCopy = parts.every((part) => rest.some((one) => one.parts[part]));
    if (isCopy && rest.some((one) => needOtherOptions(one, member))) left.push(member);
  }
  return left;
}

const fieldOf = ({ value }: Placed): string => value.field ?? "";

/** The one whose name says least beyond those of these fields. */
function plainest(members: Placed[], known: string[] = []): Placed | undefined {
  const isSpare = ({ value }: Placed) => Number(isSpareField(value.field));
  const count = (member: Placed) => otherPurposesOf(fieldOf(member), known).length;
  return members.toSorted((a, b) => isSpare(a) - isSpare(b) || count(a) - count(b))[0];
}
