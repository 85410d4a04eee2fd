// Works out what became of each version, and so which ones a rollback may go back to.
import { buildChain } from "../../canon/chain.ts";
import { hasPart, isKeptInPlace, type Sync } from "../../config/sync.ts";
import { groupBy } from "../../model/group.ts";
import { haveSameSlots } from "../in-place/delivery.ts";
import { noteAfterAccepting } from "../in-place/note.ts";
import { heldIn, type Timeline, UNWRITTEN, type Version } from "./timelines.ts";

/**
 * `staged` was written but never became current. `pending` is a delivery in place that is neither accepted nor undone.
 * `unknown` cannot be read, or is from before the earliest acceptance that the mark remembers.
 */
export type VersionState = "accepted" | "taken_back" | "pending" | "refused" | "staged" | "unknown";

export interface Lineage extends Timeline {
  /** The ids of the material that was live and accepted, the latest first, less what a rollback took back. */
  accepted: string[];
  /** For each of those ids, the version to take its material from. */
  versionOf: Map<string, Version>;
  takenBack: Set<string>;
  states: Map<Version, VersionState>;
}

/** `sourceId` is the id of what the source has now, if the caller has read it. */
export function traceLineages(sync: Sync, timelines: Timeline[], sourceId?: string): Lineage[] {
  const lineages = timelines.map((timeline) =>
    isKeptInPlace(sync, timeline.destination) ? fromMark(timeline) : fromVersions(timeline, sync, sourceId),
  );
  const parts = lineages.filter((lineage) => isLoosePart(sync, lineage));
  if (parts.length > 0) followLeaves(parts, lineages);
  return lineages;
}

/** A key or a chain in a secret of its own does not say which leaf it belongs to. */
export const isLoosePart = ({ kind }: Sync, { destination }: Timeline): boolean =>
  kind === "certificate" && !hasPart(destination, "leaf");

/** A leaf goes with a loose part if they have one of these in common. */
export function linksOf({ leaf, material }: Version): string[] {
  if (leaf) return [leaf.spkiSha256, leaf.issuerId];
  return [
    ...material.keys.map(({ spkiSha256 }) => spkiSha256),
    ...material.certificates.map(({ subjectId }) => subjectId),
  ];
}

/** Only certcanon writes the destination, so each live version was accepted, and a return to earlier material is a rollback. */
function fromVersions(timeline: Timeline, sync: Sync, sourceId?: string): Lineage {
  const live = timeline.versions.filter(({ isStaged }) => !isStaged);
  const steps = live.flatMap(({ id }) => id ?? []).filter((id, index, ids) => id !== ids[index - 1]);
  const [latest, previous] = steps;
  const held = heldIn(timeline);
  // A bundle has no age, so a source can return to an earlier one by itself. A rollback would have left a hold or a pause.
  const isHeld = timeline.hold?.state === "unknown" || (previous !== undefined && held.includes(previous));
  const isDelivered = sync.kind !== "certificate" && !isHeld && (sourceId ? sourceId === latest : !sync.paused);

  const stack: string[] = [];
  const onStack = new Set<string>();
  for (const id of (isDelivered ? steps.slice(1) : steps).toReversed()) {
    while (onStack.has(id)) onStack.delete(stack.pop() as string);
    stack.push(id);
    onStack.add(id);
  }
  const accepted = [...new Set([...steps.slice(0, 1), ...stack.toReversed()])].filter(
    (id) => id === latest || !held.includes(id),
  );
  const isAccepted = new Set(accepted);
  const takenBack = new Set(steps.filter((id) => !isAccepted.has(id)));

  function stateOf({ id, isStaged, content, stored }: Version): VersionState {
    if (isStaged) return "staged";
    if (id) return isAccepted.has(id) ? "accepted" : "taken_back";
    return !content || stored.some(({ refusal }) => refusal === "bad_password") ? "unknown" : "refused";
  }
  return withStates(timeline, accepted, takenBack, stateOf);
}

/** Jobs write the secret too, so only the note beside the mark says what was accepted. */
function fromMark(timeline: Timeline): Lineage {
  const { versions } = timeline;
  const held = heldIn(timeline);
  const [latest, ...earlier] = notedIds(timeline);
  const accepted = latest ? [latest, ...earlier.filter((id) => !held.includes(id))] : [];
  const record = timeline.state?.mark?.record;
  const marked = versions.findIndex(({ version }) => version === UNWRITTEN || version === record?.version);
  const oldest = versions.findLastIndex(({ id }) => id !== undefined && accepted.includes(id));
  const positions = new Map(versions.map((version, index) => [version, index]));
  const isWhole = wholeVersions(versionsWhileAccepted(withoutEarly(timeline, accepted), accepted));

  function stateOf(version: Version): VersionState {
    const position = positions.get(version) as number;
    if (position === marked) return "accepted";
    const isNewer = position < marked && version.version !== record?.delivery;
    if (isWhole.has(version) && (!isNewer || version.id === latest)) return "accepted";
    if (version.isStaged) return "staged";
    if (!version.content) return "unknown";
    if (version.id && held.includes(version.id)) return "taken_back";
    if (isNewer) return "pending";
    return position > Math.max(oldest, marked) && version.version !== record?.delivery ? "unknown" : "refused";
  }
  return withStates(timeline, accepted, new Set(held.filter((id) => id !== latest)), stateOf);
}

/** Leaves out each delivery that an undo went back past, early or overwritten, although its material was accepted later. */
function withoutEarly({ versions, destination }: Timeline, accepted: string[]): Version[] {
  const withAcceptedMaterial = versions.filter(({ id = "" }) => accepted.includes(id));
  return withAcceptedMaterial.filter((version, index) => {
    const { id = "", leaf, content, writtenAt } = version;
    const next = withAcceptedMaterial[index - 1];
    const isFollowedByEarlier = accepted.indexOf(next?.id ?? "") > accepted.indexOf(id);
    if (!isFollowedByEarlier || version.isOurs) return true;
    if (next?.isOurs !== undefined) return !next.isOurs;
    // Or else a stale job wrote the next version. But then this one was valid, and had the bytes that were accepted.
    const latest = versions.find((other) => other.id === id);
    return haveSameSlots(destination, content, latest?.content) && (leaf?.notBefore ?? 0) <= (writtenAt ?? Infinity);
  });
}

/** The versions with accepted material, less those in which a stale job stored it again after its successor had come. */
function versionsWhileAccepted(versions: Version[], accepted: string[]): Version[] {
  let successorsSince = -1;
  return accepted.flatMap((id) => {
    const own = versions.filter((version) => version.id === id);
    const inTime = versions.slice(successorsSince + 1).filter((version) => version.id === id);
    successorsSince = Math.max(
      successorsSince,
      versions.findLastIndex((version) => version.id === id),
    );
    // After a forced return to earlier material, every version of this id is later than that material's first.
    return inTime.length > 0 ? inTime : own;
  });
}

function notedIds({ state, versions }: Timeline): string[] {
  if (!state?.mark) return [];
  let { note } = state.mark;
  // A mark that was set by hand has no note, and a dry run has not moved the mark yet.
  const unnoted = versions.find(
    ({ version }) => version === UNWRITTEN || (!note.accepted && version === state.mark?.accepted?.version),
  );
  if (unnoted?.id) note = noteAfterAccepting(note, unnoted.id, note.earlier.includes(unnoted.id));
  return note.accepted ? [note.accepted, ...note.earlier] : [];
}

/** The best versions of each id. A job may also have stored an accepted leaf with no key, or with less of its chain. */
function wholeVersions(versions: Version[]): Set<Version> {
  function completeness({ leaf, material, isStaged }: Version): number {
    if (isStaged) return -1;
    if (!leaf) return 0;
    const hasKey = material.keys.some(({ spkiSha256 }) => spkiSha256 === leaf.spkiSha256);
    return Number(hasKey) + buildChain(leaf, material.certificates).length;
  }
  const whole = [...groupBy(versions, ({ id = "" }) => [id]).values()].flatMap((same) => {
    const scores = same.map(completeness);
    const best = scores.reduce((a, b) => Math.max(a, b));
    return same.filter((_, index) => scores[index] === best);
  });
  return new Set(whole);
}

function withStates(
  timeline: Timeline,
  accepted: string[],
  takenBack: Set<string>,
  stateOf: (version: Version) => VersionState,
): Lineage {
  const states = new Map(timeline.versions.map((version) => [version, stateOf(version)]));
  const versionOf = new Map<string, Version>();
  for (const [version, state] of states) {
    if (version.id && state === "accepted" && !versionOf.has(version.id)) versionOf.set(version.id, version);
  }
  return { ...timeline, accepted, versionOf, takenBack, states };
}

/** A loose part is accepted or taken back with its leaf. */
function followLeaves(parts: Lineage[], all: Lineage[]): void {
  const leaves = all.flatMap(({ states }) => [...states]).filter(([{ leaf }]) => leaf);
  const linksIn = (wanted: VersionState) =>
    new Set(leaves.flatMap(([version, state]) => (state === wanted ? linksOf(version) : [])));
  const [accepted, takenBack] = [linksIn("accepted"), linksIn("taken_back")];
  for (const { states, state: destination } of parts) {
    for (const [version, state] of states) {
      const links = linksOf(version);
      if (state === "staged" || !version.content) continue;
      if (links.some((link) => accepted.has(link))) states.set(version, "accepted");
      else if (links.some((link) => takenBack.has(link))) states.set(version, "taken_back");
      else if (!destination?.mark && !version.stored.some(({ foreign }) => foreign)) states.set(version, "accepted");
    }
  }
}
