import { label } from "../../config/references.ts";
import type { Destination, Sync } from "../../config/sync.ts";
import { type Content, type Fields, fieldsOf, JSON_KEYS } from "../../model/fields.ts";
import type { Material } from "../../model/material.ts";
import { membersOf, pathOf } from "../../model/pointer.ts";
import { listed } from "../../model/text.ts";
import type { Store, VersionInfo } from "../../stores/store.ts";
import { holdsDeniedKey } from "../denied-keys.ts";
import type { DestinationState } from "../destinations/driver.ts";
import { driverOf } from "../destinations/drivers.ts";
import type { Engine } from "../engine.ts";
import type { DestinationInput } from "../read/inputs.ts";
import { callStore } from "../read/reader.ts";
import { isFault, type PruneStep, toFault } from "../result.ts";

export interface PruneOptions {
  /** How many of a destination's newest versions stay, the current one included. Without it, those with a denied key go. */
  keep?(destination: Destination): number | undefined;
  passwords: string[];
  dryRun?: boolean;
}

type Context = Pick<Engine, "open" | "clock">;

/** Removes earlier versions. A destination that fails holds back no other, and stops at its first failure. */
export async function pruneDestinations(
  sync: Sync,
  inputs: DestinationInput[],
  options: PruneOptions,
  { open, clock }: Context,
): Promise<PruneStep[]> {
  const steps: PruneStep[] = [];
  for (const { destination, state } of inputs.filter(({ destination }) => destination.secret.store.traits.removal)) {
    const about = { sync: sync.name, secret: label(destination.secret) };
    if (isFault(state)) {
      steps.push({ ...about, result: "failed", fault: state });
      continue;
    }
    try {
      await callStore(open, destination.secret, async (store) => {
        for await (const step of pruneOne(store, state, options, clock.now())) steps.push({ ...about, ...step });
      });
    } catch (error) {
      steps.push({ ...about, result: "failed", fault: toFault(error) });
    }
  }
  return steps;
}

type Step = { version: string } & (
  | { result: "passed_over"; reason: string }
  | { result: "destroyed" | "disabled" | "unlabelled"; destroyAt?: number }
);

async function* pruneOne(
  store: Store,
  state: DestinationState,
  options: PruneOptions,
  now: number,
): AsyncIterable<Step> {
  const { destination, snapshot } = state;
  const { name, store: entry } = destination.secret;
  if (snapshot.state === "absent" || !entry.traits.removal) return;
  const versions = (await store.listVersions?.(name)) ?? [];
  const keep = options.keep?.(destination);
  // Oldest first, so that a prune that is cut short leaves the newest.
  for (const info of candidatesOf(versions, keep).toReversed()) {
    const { version } = info;
    const past = info.isReadable ? await store.readVersion?.(name, version) : undefined;
    const inspectOptions = { passwords: options.passwords, leafIsCa: true, now };
    const stored = past && (await driverOf(destination).inspect({ ...state, snapshot: past }, inspectOptions));
    const isKnown = stored?.every(({ refusal }) => !refusal);
    const isDenied = stored !== undefined && holdsDeniedKey(state.sync, stored);
    if (keep === undefined && isKnown && !isDenied) continue;

    let reason = whySpared(info, destination) ?? (past && whyNotOnlyOurs(past.content, destination));
    if (!past && destination.sharesSecret) reason ??= "it cannot be read, and may hold somebody else's fields";
    if (keep === undefined && !isDenied) reason ??= "it cannot be read, so its key is unknown";
    if (stored?.some(({ foreign, refusal, material }) => foreign && !refusal && isEmpty(material))) {
      reason ??= "it holds no certificate material";
    }
    if (reason) {
      yield { version, result: "passed_over", reason };
      continue;
    }
    const delayed = options.dryRun ? undefined : await store.removeVersion?.(name, version);
    yield delayed ? { version, result: "disabled", ...delayed } : { version, result: entry.traits.removal };
  }
}

/** With `keep`, the versions after the newest that stay. Without it, all that may hold a key. */
function candidatesOf(versions: VersionInfo[], keep: number | undefined): VersionInfo[] {
  const remaining = versions.filter(({ isReadable, isRemovable }) => isReadable || isRemovable);
  const current = remaining.findIndex(({ isCurrent }) => isCurrent);
  // Without a current version, nothing tells which of the others is still in use.
  if (current < 0) return [];
  if (keep === undefined) return remaining;
  // One that is newer than the current version is a rotation under way. It is named if it has a label, and never counted.
  const newer = remaining.slice(0, current).filter(({ foreignLabels }) => foreignLabels.length);
  return [
    ...newer,
    ...remaining.slice(current + keep).filter(({ isRemovable, foreignLabels }) => isRemovable || foreignLabels.length),
  ];
}

function whySpared(
  { version, isCurrent, isRemovable, foreignLabels }: VersionInfo,
  { pin }: Destination,
): string | undefined {
  if (isCurrent) return "it is the current version. Deliver material with a new key first";
  if (version === pin?.version) return "it is pinned by `adopt`";
  if (foreignLabels.length) return `it has somebody else's label ${listed(foreignLabels)}`;
  return isRemovable ? undefined : "the store can do no more to it, and drops it in its own time";
}

function whyNotOnlyOurs(content: Content, { slots }: Destination): string | undefined {
  const fields = fieldsOf(content);
  const ours = slots.flatMap(({ field }) =>
    field === undefined ? JSON_KEYS.map((key) => [key]) : [pathOf(field, fields)],
  );
  const others = fields ? keysOutside(fields, ours) : [];
  return others.length ? `it holds somebody else's fields (${listed(others)})` : undefined;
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
