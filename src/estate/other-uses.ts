// Fields such as `previous_cert` or `jwt_signing_key` may have the served certificate or its key today, and something
// else tomorrow. A sync that kept them would overwrite that.
import type { Member } from "../inspect/arrange.ts";
import { isSpareField, purposeWordsOf } from "../model/field-names.ts";
import type { PlacedGroup, PlacedValue } from "./trust-lists.ts";

type Placed = Member<PlacedValue>;

export function withoutOtherUses(group: PlacedGroup): PlacedGroup {
  const leaves = group.members.filter(({ parts }) => parts.leaf);
  const main = plainest(leaves);
  if (!main) return group;
  const neighbours = group.members.filter(({ value }) => value.secret === main.value.secret);
  // The set needs a key, whatever its field is called.
  const keys = neighbours.filter(({ parts }) => parts.key);
  const key = plainest(keys, purposesOf(main));
  const own = [main, key ?? main].flatMap(purposesOf);
  const isOwn = (member: Placed) => purposesOf(member).every((word) => own.includes(word));

  const copies = neighbours.filter((one) => (one.parts.leaf || one.parts.key) && !isOwn(one));
  const theirs = copies.flatMap(purposesOf).filter((word) => !own.includes(word));
  const others = neighbours.filter((one) => purposesOf(one).some((word) => theirs.includes(word)));
  return { ...group, members: group.members.filter((member) => !others.includes(member)) };
}

const purposesOf = ({ value }: Placed): string[] => purposeWordsOf(value.field ?? "");

/** The one whose name says least beyond these words. */
function plainest(members: Placed[], known: string[] = []): Placed | undefined {
  const isSpare = ({ value }: Placed) => Number(isSpareField(value.field));
  const count = (member: Placed) => purposesOf(member).filter((word) => !known.includes(word)).length;
  return members.toSorted((a, b) => isSpare(a) - isSpare(b) || count(a) - count(b))[0];
}
