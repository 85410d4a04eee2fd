// Why a prune leaves a version. Each reason completes "the version stays: …", and gives the fix where there is one.
import type { Destination } from "../../config/sync.ts";
import { type Content, type Fields, fieldsOf, JSON_KEYS } from "../../model/fields.ts";
import type { Material } from "../../model/material.ts";
import { membersOf, pathOf } from "../../model/pointer.ts";
import { listed, shownName } from "../../model/text.ts";
import type { DestinationState } from "../destinations/driver.ts";
import type { Timeline, Version } from "../versions/timelines.ts";

/** The versions that a secret's accepted marks name. */
export interface Marked {
  accepted: Set<string>;
  deliveries: Set<string>;
}

/** Why it cannot be told whether the version contains a denied key, if it cannot. */
export function whyKeyIsUnknown({ content, stored }: Version): string | undefined {
  if (!content) {
    return "it cannot be read, so it may contain a denied key. A deleted version can be undeleted, and a disabled one enabled";
  }
  if (stored.some(({ refusal }) => refusal === "bad_password")) {
    return "no password opens it, so it may contain a denied key. Correct `password`, or list this version's under `passwords`";
  }
  return stored.some(({ refusal }) => refusal) ? "it cannot be decoded, so it may contain a denied key" : undefined;
}

/** Why a version must stay even with --force, if it must. */
export function whyNeeded(
  { version, isCurrent, isRemovable, foreignLabels }: Version,
  { destination, mark }: DestinationState,
  marked: Marked,
): string | undefined {
  if (isCurrent) return "it is the current version. Deliver material with a new key first";
  if (marked.accepted.has(version)) return "it is the accepted version. Let a sync accept a later one, and prune again";
  if (version === destination.pin?.version && mark && !mark.record) {
    return "it is pinned by `adopt`, and no version is accepted yet. Run a sync, and prune again";
  }
  if (foreignLabels.length) {
    return `it has somebody else's label ${listed(foreignLabels)}. Have the label removed, and prune again`;
  }
  if (!isRemovable) {
    return "the store can do no more to it, and drops it in its own time. Only deleting the secret removes it sooner";
  }
  return undefined;
}

/** Why somebody else may still need the version, if anybody may. `fix` says how to remove it all the same. */
export function whyNotOurs(
  { content, stored }: Version,
  { destination, versions }: Timeline,
  fix: string,
): string | undefined {
  if (!versions.some(({ isCurrent }) => isCurrent)) {
    return `the secret has no current version, so this one may still be needed. Let a sync write the secret, and prune again. ${fix}`;
  }
  if (!content) {
    return destination.sharesSecret
      ? `it cannot be read, and may have fields that this sync does not write. ${fix}`
      : undefined;
  }
  const others = otherFields(content, destination).map(shownName);
  if (others.length) return `it has fields that this sync does not write (${listed(others)}). ${fix}`;
  if (stored.some(({ foreign, refusal, material }) => foreign && !refusal && isEmpty(material))) {
    return `it contains no certificate material. ${fix}`;
  }
  return undefined;
}

function otherFields(content: Content, { slots }: Destination): string[] {
  const fields = fieldsOf(content);
  const ours = slots.flatMap(({ field }) =>
    field === undefined ? JSON_KEYS.map((key) => [key]) : [pathOf(field, fields)],
  );
  return fields ? keysOutside(fields, ours) : [];
}

/** The keys, at any depth, that lie on none of the paths. */
function keysOutside(fields: Fields, paths: string[][]): string[] {
  return [...fields].flatMap(([key, field]) => {
    const inner = paths.filter(([first]) => first === key).map(([, ...rest]) => rest);
    if (!inner.length) return key;
    return inner.some((rest) => !rest.length) ? [] : keysOutside(membersOf(field) ?? new Map([[key, field]]), inner);
  });
}

const isEmpty = ({ certificates, keys, requests }: Material): boolean =>
  !(certificates.length || keys.length || requests.length);
