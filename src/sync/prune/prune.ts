import { label } from "../../config/references.ts";
import type { Destination, Sync } from "../../config/sync.ts";
import { isFault, toFault } from "../../model/fault.ts";
import { type Content, isSameContent } from "../../model/fields.ts";
import { callStore } from "../../stores/pool.ts";
import type { Store, VersionInfo } from "../../stores/store.ts";
import { holdsDeniedKey } from "../denied-keys.ts";
import type { DestinationInput, DestinationState } from "../destinations/driver.ts";
import { driverOf } from "../destinations/drivers.ts";
import type { Engine } from "../engine.ts";
import type { PruneStep } from "../result.ts";
import { NO_CURRENT_VERSION, whyKeyIsUnknown, whySpared } from "./spared.ts";

export interface PruneOptions {
  /** How many of a destination's newest versions stay, the current one included. Without it, those with a denied key go. */
  keep?(destination: Destination): number | undefined;
  passwords: string[];
  dryRun?: boolean;
  /** In a sync's dry run: what it would first write to the destination, which counts as a version that stays. */
  wouldWrite?(destination: Destination): Content | undefined;
}

/** `holdsDeniedKey` tells what the version was found to hold before the step. */
export type InspectedStep = PruneStep & { holdsDeniedKey?: boolean };

type Context = Pick<Engine, "open" | "clock">;

/** Removes earlier versions. A destination that fails holds back no other, and stops at its first failure. */
export async function pruneDestinations(
  sync: Sync,
  inputs: DestinationInput[],
  options: PruneOptions,
  { open, clock }: Context,
): Promise<InspectedStep[]> {
  const steps: InspectedStep[] = [];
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

type Step = { version: string; holdsDeniedKey: boolean } & (
  | { result: "passed_over"; reason: string }
  | { result: "destroyed" | "disabled" | "unlabelled"; destroyAt?: number }
);

async function* pruneOne(
  store: Store,
  state: DestinationState,
  options: PruneOptions,
  now: number,
): AsyncIterable<Step> {
  const { destination } = state;
  const { name, store: entry } = destination.secret;
  if (!entry.traits.removal) return;
  let versions = (await store.versions?.list(name)) ?? [];
  const unwritten = options.wouldWrite?.(destination);
  if (unwritten) versions = await versionsAfterWrite(store, name, versions, unwritten);
  const remaining = versions.filter(({ isReadable, isRemovable }) => isReadable || isRemovable);
  const hasCurrent = remaining.some(({ isCurrent }) => isCurrent);
  const keep = options.keep?.(destination);
  // Oldest first, so that a prune that is cut short leaves the newest.
  for (const info of candidatesOf(remaining, keep).toReversed()) {
    const { version } = info;
    const past = info.isReadable ? await store.versions?.read(name, version) : undefined;
    const inspectOptions = { passwords: options.passwords, leafIsCa: true, now };
    const stored = past && (await driverOf(destination).inspect({ ...state, snapshot: past }, inspectOptions));
    const isDenied = stored !== undefined && holdsDeniedKey(state.sync, stored);
    const found = { info, destination, content: past?.content, stored };
    const about = { version, holdsDeniedKey: isDenied };

    if (keep === undefined && !isDenied) {
      const reason = whyKeyIsUnknown(found);
      if (reason) yield { ...about, result: "passed_over", reason };
      continue;
    }
    const reason = hasCurrent ? whySpared(found) : NO_CURRENT_VERSION;
    if (reason) {
      yield { ...about, result: "passed_over", reason };
      continue;
    }
    const delayed = options.dryRun ? undefined : await store.versions?.remove(name, version);
    yield delayed ? { ...about, result: "disabled", ...delayed } : { ...about, result: entry.traits.removal };
  }
}

/** With `keep`, the versions after the newest that stay. Without it, all that may hold a key. */
function candidatesOf(remaining: VersionInfo[], keep: number | undefined): VersionInfo[] {
  if (keep === undefined) return remaining;
  const current = remaining.findIndex(({ isCurrent }) => isCurrent);
  if (current < 0) return remaining.slice(keep);
  // One that is newer than the current version is a rotation under way. It is named if it has a label, and never counted.
  const newer = remaining.slice(0, current).filter(({ foreignLabels }) => foreignLabels.length);
  return [
    ...newer,
    ...remaining.slice(current + keep).filter(({ isRemovable, foreignLabels }) => isRemovable || foreignLabels.length),
  ];
}

/** The new version has no name yet. It needs none, since the current version is no candidate under `keep`. */
const UNWRITTEN: VersionInfo = {
  version: "",
  isCurrent: true,
  isReadable: true,
  isRemovable: false,
  foreignLabels: [],
};

/** The list as the store would give it once `content` is written. */
async function versionsAfterWrite(
  store: Store,
  name: string,
  versions: VersionInfo[],
  content: Content,
): Promise<VersionInfo[]> {
  const [newest, ...earlier] = versions;
  if (newest && !versions.some(({ isCurrent }) => isCurrent)) {
    // A deleted file that gets its last value back gets that version back too.
    const last = await store.versions?.read(name, newest.version);
    if (last && isSameContent(last.content, content)) return [UNWRITTEN, ...earlier];
  }
  const replaced = versions.map((info) => (info.isCurrent ? { ...info, isCurrent: false, isRemovable: true } : info));
  return [UNWRITTEN, ...replaced];
}
