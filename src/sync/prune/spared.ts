// Why a prune leaves a version. Each reason completes "the version stays: …", and gives the cure where there is one.
import type { Destination } from "../../config/sync.ts";
import { type Content, type Fields, fieldsOf, JSON_KEYS } from "../../model/fields.ts";
import type { Material } from "../../model/material.ts";
import { membersOf, pathOf } from "../../model/pointer.ts";
import { listed } from "../../model/text.ts";
import type { VersionInfo } from "../../stores/store.ts";
import type { StoredValue } from "../destinations/driver.ts";

/** One version of a destination. `content` and `stored` are undefined if it cannot be read. */
interface FoundVersion {
  info: VersionInfo;
  destination: Destination;
  content?: Content;
  stored?: StoredValue[];
}

const BY_HAND = "If it must go, use the store's own tools";

/** Without a current version, nothing tells which of the others is still in use. */
export const NO_CURRENT_VERSION =
  "the secret has no current version, so this one may still be needed. Let a sync write the secret, and prune again";

/** Why it cannot be told whether the version holds a denied key, if it cannot. */
export function whyKeyIsUnknown(found: FoundVersion): string | undefined {
  const { stored } = found;
  if (!stored) {
    const cure = whySpared(found) ? BY_HAND : "`--keep` removes it once it is not among the newest";
    return `it cannot be read, so its key is unknown. A deleted version can be undeleted, and a disabled one enabled. ${cure}`;
  }
  if (stored.some(({ refusal }) => refusal === "bad_password")) {
    return "no password opens it, so its key is unknown. Correct `password`, or list this version's under `passwords`";
  }
  return stored.some(({ refusal }) => refusal) ? `it cannot be decoded, so its key is unknown. ${BY_HAND}` : undefined;
}

/** Why a version that was chosen for removal must stay, if it must. */
export function whySpared({ info, destination, content, stored }: FoundVersion): string | undefined {
  const { version, isCurrent, isRemovable, foreignLabels } = info;
  if (isCurrent) return "it is the current version. Deliver material with a new key first";
  if (version === destination.pin?.version) return "it is pinned by `adopt`. Remove the pin, and prune again";
  if (foreignLabels.length) {
    return `it has somebody else's label ${listed(foreignLabels)}. Have the label removed, and prune again`;
  }
  if (!isRemovable) {
    return "the store can do no more to it, and drops it in its own time. Only deleting the secret removes it sooner";
  }
  if (!content) {
    if (!destination.sharesSecret) return undefined;
    return `it cannot be read, and may hold fields that this sync does not write. ${BY_HAND}`;
  }
  const others = otherFields(content, destination);
  if (others.length) return `it holds fields that this sync does not write (${listed(others)}). ${BY_HAND}`;
  if (stored?.some(({ foreign, refusal, material }) => foreign && !refusal && isEmpty(material))) {
    return `it holds no certificate material. ${BY_HAND}`;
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
