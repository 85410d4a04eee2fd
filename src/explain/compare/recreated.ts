// Finds material that a plan destroys and makes again: by `-replace`, or by a new address with no `moved` block.
import { namesOf } from "../../canon/certificates.ts";
import { grouped, type Side } from "../collections.ts";
import type { Diagnosis, Judgement } from "../diagnosis.ts";
import type { ResourceChange } from "../plan/plan.ts";
import { asReplacement, instanceKey, isKeyedByHash, NEW_ADDRESS } from "../plan/resources.ts";
import { type DecodedAttribute, hasMaterial, type Judgements } from "../values/decoded.ts";

/** A resource that the plan only deletes or only creates. */
export interface DecodedResource {
  resource: ResourceChange;
  attributes: DecodedAttribute[];
}

/** Whether the plan replaces the resource although nothing in it forces that. */
export const isReplacedByChoice = ({ action_reason }: ResourceChange): boolean =>
  action_reason === "replace_by_request" || action_reason === NEW_ADDRESS;

/**
 * Equal for the same material. A state may have only a hash of a key, and a chain can be spelled in many ways, so
 * those count only where there is no leaf. Empty where there is no readable material.
 */
function identityOf(attributes: DecodedAttribute[], side: Side): string {
  const values = attributes.map((decoded) => decoded[side]);
  const certificates = values.flatMap(({ certificates }) => certificates);
  const choices = [
    certificates.filter(({ isCa }) => !isCa).map(({ sha256 }) => sha256),
    certificates.map(({ sha256 }) => sha256),
    values.flatMap(({ requests }) => requests.map(({ signedSha256 }) => signedSha256)),
    values.flatMap(({ keys }) => keys.map(({ spkiSha256 }) => spkiSha256)),
  ];
  return sortedList(choices.find(({ length }) => length > 0) ?? []);
}

function siteNamesOf(attributes: DecodedAttribute[], side: Side): string {
  const leaves = attributes.flatMap((decoded) => decoded[side].certificates).filter(({ isCa }) => !isCa);
  return sortedList(leaves.flatMap(namesOf));
}

/** kubernetes_secret and kubernetes_secret_v1 are one kind of object. */
const kindOf = ({ type }: ResourceChange): string => type.replace(/_v\d+$/, "");

const sortedList = (items: string[]): string => [...new Set(items)].sort().join();

/**
 * Joins each deleted resource with a created one of its type that has the same material or, failing that, a leaf for
 * the same names. Gives those replacements, and the resources that are left over.
 */
export function findRenames(deleted: DecodedResource[], created: DecodedResource[]) {
  const renames: ResourceChange[] = [];
  const left = { deleted: new Set(deleted), created: new Set(created) };
  for (const describe of [identityOf, siteNamesOf]) {
    const keyOf = ({ resource, attributes }: DecodedResource, side: Side) => {
      const description = describe(attributes, side);
      return description && `${kindOf(resource)} ${description}`;
    };
    const candidates = grouped([...left.deleted].reverse(), (one) => keyOf(one, "before"));
    candidates.delete("");
    for (const successor of left.created) {
      const predecessor = candidates.get(keyOf(successor, "after"))?.pop();
      if (!predecessor) continue;
      renames.push(asReplacement(predecessor.resource, successor.resource));
      left.deleted.delete(predecessor);
      left.created.delete(successor);
    }
  }
  return { renames, deleted: [...left.deleted], created: [...left.created] };
}

/**
 * A created resource whose material is not known until apply cannot be matched by it. Gives each as the replacement of
 * a deleted one of its type. A `count` that shrinks is no rename.
 */
export function possibleRenames(deleted: DecodedResource[], created: ResourceChange[]): ResourceChange[] {
  const gone = deleted
    .map(({ resource }) => resource)
    .filter(({ action_reason }) => action_reason !== "delete_because_count_index");
  const byKind = new Map(gone.map((resource) => [kindOf(resource), resource]));
  const byKey = new Map(gone.map((resource) => [kindOf(resource) + instanceKey(resource), resource]));
  return created.flatMap((resource) => {
    const predecessor = byKey.get(kindOf(resource) + instanceKey(resource)) ?? byKind.get(kindOf(resource));
    return predecessor ? asReplacement(predecessor, resource) : [];
  });
}

export const asDeferredRename = ({ previous_address }: ResourceChange, diagnosis: Diagnosis): Diagnosis => ({
  ...diagnosis,
  details: [
    `${previous_address} is destroyed, and this may be the same material at a new address`,
    ...diagnosis.details,
  ],
  fix: `${diagnosis.fix} If it is a rename, add a \`moved\` block too.`,
});

/** The judgements, with `recreated` on the first attribute with material if nothing real changes in the resource. */
export function withRecreation(
  resource: ResourceChange,
  attributes: DecodedAttribute[],
  judgements: Judgements,
): Judgements {
  if (!isReplacedByChoice(resource)) return judgements;
  // A key that is a hash of the value follows from the value's change, which has its own verdict.
  if (resource.action_reason === NEW_ADDRESS && isKeyedByHash(resource) && judgements.size > 0) return judgements;
  const identity = identityOf(attributes, "before");
  const isRotated = [...judgements.values()].some(({ verdict }) => verdict === "rotation");
  const first = attributes.find((one) => hasMaterial(one.after) && judgements.get(one)?.verdict !== "regression");
  if (!first || !identity || identity !== identityOf(attributes, "after")) return judgements;
  // With `-replace`, a real change beside the leaf is a reason for it. A new address needs `moved` in any case.
  if (isRotated && resource.action_reason !== NEW_ADDRESS) return judgements;
  const { details, ...verdict } = recreationOf(resource);
  return new Map(judgements).set(first, {
    ...verdict,
    details: [...details, ...(judgements.get(first)?.details ?? [])],
  });
}

function recreationOf({ address, previous_address, action_reason }: ResourceChange): Judgement {
  if (action_reason !== NEW_ADDRESS) {
    return {
      verdict: "recreated",
      details: ["-replace destroys the resource and makes it again with the same material"],
      fix: "Plan without -replace, unless the resource itself is broken.",
    };
  }
  return {
    verdict: "recreated",
    details: [`${previous_address} is destroyed, and the same material is made again at this address`],
    fix: `Add a \`moved\` block with \`from = ${previous_address}\` and \`to = ${address}\`.`,
  };
}
