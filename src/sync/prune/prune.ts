import { label } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import { surveySecret } from "../../inspect/survey.ts";
import { StoreError } from "../../model/errors.ts";
import { toFault } from "../../model/fault.ts";
import { fieldsOf } from "../../model/fields.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import { callStore } from "../../stores/pool.ts";
import type { Store } from "../../stores/store.ts";
import { recordDeniedKeys } from "../denied-certificates.ts";
import { isDenied, withKeysOfCertificates } from "../denied-keys.ts";
import type { DestinationState } from "../destinations/driver.ts";
import { markPartOf } from "../destinations/identity.ts";
import type { Engine } from "../engine.ts";
import { formatNote } from "../in-place/note.ts";
import { acceptedMarksOf } from "../read/marks.ts";
import { observe } from "../read/observe.ts";
import type { PruneStep } from "../result.ts";
import { isLoosePart, type Lineage, traceLineages } from "../versions/lineage.ts";
import { readTimelines, UNWRITTEN, type Version, type WouldWrite } from "../versions/timelines.ts";
import { keptVersions } from "./kept.ts";
import { type Marked, whyKeyIsUnknown, whyNeeded, whyNotOurs } from "./spared.ts";

export interface PruneOptions {
  /** How many versions of a destination to keep; undefined to leave it alone. Without `keep`, those with a denied key go. */
  keep?(destination: Destination): number | undefined;
  /** With no `keep`: also removes versions that have another writer's fields, or whose key is unknown. */
  force?: boolean;
  dryRun?: boolean;
  wouldWrite?: WouldWrite;
}

/** `mayHaveDeniedKey` is what was found in the version before the step. */
export type InspectedStep = PruneStep & { mayHaveDeniedKey?: boolean };

type Step = { version: string; mayHaveDeniedKey: boolean } & (
  | { result: "passed_over"; reason: string }
  | { result: "destroyed" | "disabled" | "unlabelled"; destroyAt?: number }
);

/** Removes earlier versions. A destination stops at its first failure, and the others go on. */
export async function pruneSync(
  planned: PlannedSync,
  options: PruneOptions,
  engine: Pick<Engine, "open" | "clock">,
): Promise<InspectedStep[]> {
  const { sync, sharers } = planned;
  const { keep } = options;
  // A store without history has nothing to remove by age, but its current version may have a denied key.
  const to = keep ? sync.to.filter(({ secret }) => secret.store.traits.removal) : sync.to;
  const observation = await observe(planned, engine.open, { skipSources: true });
  const destinations = observation.destinations.filter(({ destination }) => to.includes(destination));
  const lineages = traceLineages(
    sync,
    await readTimelines({ ...observation, destinations }, engine, options.wouldWrite),
  );

  const certificates = lineages.flatMap(({ versions }) => versions.flatMap(({ material }) => material.certificates));
  const denied = withKeysOfCertificates(sync.deniedKeys, certificates);
  // A lone key that is denied by its certificate's hash is known only while that certificate is left, so it goes first.
  const isPart = (lineage: Lineage) => Number(!keep && isLoosePart(sync, lineage));

  const steps: InspectedStep[] = [];
  for (const lineage of lineages.toSorted((a, b) => isPart(b) - isPart(a))) {
    const { destination, state, fault } = lineage;
    const count = keep?.(destination);
    if (keep && count === undefined) continue;
    const about = { sync: sync.name, secret: label(destination.secret) };
    if (fault) steps.push({ ...about, result: "failed", fault });
    if (!state) continue;
    // The versions that go may be all that still shows which key a denied certificate has.
    const unrecorded = options.dryRun
      ? undefined
      : await recordDeniedKeys({ destination, state }, sync, certificates, engine.open);
    if (unrecorded) {
      steps.push({ ...about, result: "failed", fault: unrecorded });
      continue;
    }
    const kept = count === undefined ? undefined : keptVersions(sync, lineage, lineages, count, engine.clock.now());
    try {
      await callStore(engine.open, destination.secret, async (store) => {
        const marked = await readMarked(store, lineage, sharers?.get(destination));
        const pruning = { store, lineage, state, marked, denied, passwords: observation.passwords, options };
        for await (const step of kept ? removeUnkept(pruning, kept) : removeDenied(pruning))
          steps.push({ ...about, ...step });
      });
    } catch (error) {
      steps.push({ ...about, result: "failed", fault: toFault(error) });
    }
  }
  return steps;
}

/** The pruning of one destination. */
interface Pruning {
  store: Store;
  lineage: Lineage;
  state: DestinationState;
  marked: Marked;
  denied: ReadonlySet<string>;
  passwords: string[];
  options: PruneOptions;
}

/** The versions that the secret's marks name: this sync's, those of other syncs in it, and the one that Terraform reads. */
async function readMarked(store: Store, { state, versions }: Lineage, sharers: Destination[] = []): Promise<Marked> {
  const records = [];
  if (state?.snapshot.state === "present" && sharers.length > 0) {
    const { destination, snapshot } = state;
    const otherParts = sharers.filter((other) => other !== destination).map(markPartOf);
    for (const part of [undefined, ...otherParts])
      records.push(await acceptedMarksOf(store).read(destination.secret.name, snapshot, part));
  }
  // The write that a dry run stands for would move this sync's mark.
  if (versions[0]?.version !== UNWRITTEN) records.push(state?.mark?.record);
  return {
    accepted: new Set(records.flatMap((record) => record?.version ?? [])),
    deliveries: new Set(records.flatMap((record) => record?.delivery ?? [])),
  };
}

async function* removeUnkept(pruning: Pruning, kept: Set<Version>): AsyncIterable<Step> {
  const { lineage, state, marked } = pruning;
  const { versions, states } = lineage;
  const current = versions.findIndex(({ isCurrent }) => isCurrent);
  // A version that is newer than the current one belongs to a write under way. It is named if it has a foreign label.
  const candidates = versions.filter(
    (version, index) =>
      !kept.has(version) && (version.foreignLabels.length > 0 || (version.isRemovable && index > current)),
  );
  // A prune may be cut short. It must then leave the newest, and no version that only seems to have been accepted.
  const isTakenBack = (version: Version) => Number(states.get(version) === "taken_back");
  for (const version of candidates.reverse().sort((a, b) => isTakenBack(b) - isTakenBack(a))) {
    if (marked.deliveries.has(version.version)) continue;
    const reason =
      whyNeeded(version, state, marked) ?? whyNotOurs(version, lineage, "If it must go, use the store's own tools");
    const about = { version: version.version, mayHaveDeniedKey: false };
    yield reason ? { ...about, result: "passed_over", reason } : { ...about, ...(await remove(pruning, version)) };
  }
}

async function* removeDenied(pruning: Pruning): AsyncIterable<Step> {
  const { lineage, state, marked, options } = pruning;
  for (const version of lineage.versions.filter(({ isReadable, isRemovable }) => isReadable || isRemovable).reverse()) {
    const hasKey = await containsDeniedKey(version, pruning);
    const unknown = hasKey ? undefined : whyKeyIsUnknown(version);
    if (!hasKey && !unknown) continue;

    const byForce = "To remove it anyway, add --force";
    const notOurs = options.force ? undefined : whyNotOurs(version, lineage, byForce);
    // A store without history keeps a delivery only with the mark, and `remove` drops it from there.
    const isWithMark = !lineage.hasHistory && version.version === state.mark?.record?.delivery;
    const needed = whyNeeded({ ...version, isRemovable: version.isRemovable || isWithMark }, state, marked);
    const obstacle = needed ?? notOurs;
    let reason = obstacle && `it contains a denied key, but ${obstacle}`;
    if (unknown && needed) reason = `${unknown}. Besides, ${needed}`;
    else if (unknown) reason = options.force ? undefined : `${unknown}. ${byForce}`;

    const about = { version: version.version, mayHaveDeniedKey: true };
    yield reason ? { ...about, result: "passed_over", reason } : { ...about, ...(await remove(pruning, version)) };
  }
}

/** The key may also be in a field that this sync does not write. */
async function containsDeniedKey({ stored, content }: Version, { denied, passwords }: Pruning): Promise<boolean> {
  const inFields = content && fieldsOf(content) ? (await surveySecret(content, passwords)).values : [];
  return [...stored, ...inFields].some(({ material: { certificates, keys, requests } }) =>
    [...certificates, ...keys, ...requests].some((item) => isDenied(item, denied)),
  );
}

async function remove({ store, state, options }: Pruning, { version }: Version) {
  const { name, store: entry } = state.destination.secret;
  const result = entry.traits.removal ?? "destroyed";
  if (options.dryRun) return { result };
  // Only a delivery with a denied key gets here, and not even --force could accept that one.
  const { mark } = state;
  if (mark?.record?.delivery === version && mark.accepted) {
    const next = { value: mark.accepted, note: formatNote({ ...mark.note, delivery: undefined }) };
    const isWritten = await acceptedMarksOf(store).write(name, next, mark.record, mark.part);
    if (!isWritten) throw new StoreError("a pass changed its accepted mark meanwhile. Prune again.");
  }
  const delayed = await store.versions?.remove(name, version);
  return delayed ? { result: "disabled" as const, ...delayed } : { result };
}
