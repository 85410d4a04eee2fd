import { isStored, label, type Reference, secretKey } from "../../config/references.ts";
import { type Destination, isKeptInPlace, type Sync } from "../../config/sync.ts";
import { Refusal } from "../../model/errors.ts";
import { type Fault, failed, isFault, refused, toFault } from "../../model/fault.ts";
import type { SourceFile } from "../../model/material.ts";
import { withoutFinalNewline } from "../../model/text.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import type { OpenStore } from "../../stores/pool.ts";
import type { Present } from "../../stores/store.ts";
import type { Write } from "../decide/decision.ts";
import { contentOf, type DestinationInput, type DestinationState } from "../destinations/driver.ts";
import { haveOnePassword, passwordsIn } from "../destinations/own-passwords.ts";
import { whyUnnameable } from "../destinations/store-limits.ts";
import { type InPlace, isAcceptedCurrent, replacementOf } from "../in-place/delivery.ts";
import { withHiddenAsSource } from "../in-place/hidden.ts";
import { readLastWhole } from "./last-whole.ts";
import { readAccepted, readMark } from "./marks.ts";
import { Reader, type ReaderOptions } from "./reader.ts";

export interface SourceFiles {
  files: SourceFile[];
  trust: SourceFile[];
  versions: string[];
}

/** All that one round of a run has read, as bytes. */
export interface Observation {
  destinations: DestinationInput[];
  sources: SourceFiles | Fault;
  /** In place, once a job has written: the sources as they would be with the accepted versions back. */
  acceptedSources?: SourceFiles | Fault;
  /** Where a write of ours has hidden a delivery: what differs once that delivery is the source. */
  withHidden?: Pick<Observation, "destinations" | "sources">;
  passwords: string[];
  /** Matters only if something then stays locked. */
  unreadPasswords: Fault[];
  reader: Reader;
}

export interface ObserveOptions extends ReaderOptions {
  /** Destinations that already failed in this run, and are not asked again. */
  faults?: ReadonlyMap<Destination, Fault>;
  /** The writes in place that this run has sent, and could not mark. */
  unmarked?: Write[];
  skipSources?: boolean;
  /** That of another observation, to see the same versions as it did. */
  reader?: Reader;
  /** In place, the delivery that was last refused is the source again. */
  force?: boolean;
}

type Observed = Omit<PlannedSync, "peers">;

/** Values to read in place of the current ones, by `secretKey`. */
type Replacements = ReadonlyMap<string, Present>;

/** An editor or echo adds it, so it is no part of a password. */
const skipNothing = () => false;
const NO_SOURCES: SourceFiles = { files: [], trust: [], versions: [] };

/** Destinations come first: a replica that read them last could win a write with material that is out of date. */
export async function observe(planned: Observed, open: OpenStore, options: ObserveOptions = {}): Promise<Observation> {
  const { sync, collisions } = planned;
  const reader = options.reader ?? new Reader(open, options);
  const copies = sync.to.filter(({ namespace, unresolved }) => namespace !== undefined && !unresolved);
  if (copies.length) await reader.readTogether(copies.map(({ secret }) => secret));
  const destinations = await Promise.all(
    sync.to.map(async (destination): Promise<DestinationInput> => {
      const known = options.faults?.get(destination) ?? configFault(destination, collisions);
      const state = known ?? (await readDestination(planned, destination, reader, options).catch(toFault));
      return { destination, state };
    }),
  );
  const inPlace = inPlaceAmong(destinations);
  const hasAccepted = inPlace.some(({ mark }) => mark?.accepted);
  const sourcesWith = (choose: (state: DestinationState) => Present | undefined, states = inPlace) =>
    readSources(planned, reader, replacementsOf(states, choose), { ...options, hasAccepted }).catch(toFault);
  async function readHidden() {
    const inputs = destinations.map(withHiddenAsSource);
    return { destinations: inputs, sources: await sourcesWith(replacementOf, inPlaceAmong(inputs)) };
  }

  const [sources, ...passwords] = await Promise.all([
    sourcesWith(replacementOf),
    ...sync.passwords.map(async (reference) => {
      const password = await reader.secret(reference).catch(toFault);
      return password ?? refused("bad_password", `${label(reference)} is not set.`);
    }),
  ]);
  const hasNews = inPlace.some((state) => state.mark?.accepted && (state.mark.delivery || !isAcceptedCurrent(state)));
  return {
    destinations,
    sources,
    acceptedSources: hasNews && !options.skipSources ? await sourcesWith(({ mark }) => mark?.accepted) : undefined,
    withHidden: inPlace.some(({ mark }) => mark?.hidden) && !options.skipSources ? await readHidden() : undefined,
    passwords: [...passwords.filter((password) => typeof password === "string"), ...inPlace.flatMap(earlierPasswords)],
    unreadPasswords: passwords.filter(isFault),
    reader,
  };
}

/** The observation as it would have been while an earlier version of a secret in place was current. */
export async function observeAsIfCurrent(
  planned: Observed,
  { destinations, passwords, unreadPasswords, reader }: Observation,
  present: InPlace,
  snapshot: Present,
): Promise<Observation> {
  const { destination } = present;
  const state = { ...present, snapshot, mark: { ...present.mark, lastWhole: undefined } };
  const password = passwordInPlace(state);
  state.password = password === undefined ? present.password : withoutFinalNewline(password);
  const replacements = new Map([[secretKey(destination.secret), snapshot]]);
  return {
    destinations: destinations.map((input) => (input.destination === destination ? { destination, state } : input)),
    sources: await readSources(planned, reader, replacements, { hasAccepted: true }).catch(toFault),
    passwords: [...passwords, ...passwordsIn(snapshot.content, state)],
    unreadPasswords,
    reader,
  };
}

const inPlaceAmong = (inputs: DestinationInput[]): DestinationState[] =>
  inputs.flatMap(({ state }) => (!isFault(state) && state.mark ? state : []));

/** The sources' files, or none where they could not be read. */
export const sourceFilesOf = ({ sources }: Observation): SourceFiles => (isFault(sources) ? NO_SOURCES : sources);

/** What rules a destination out before its store is asked. */
function configFault(destination: Destination, collisions?: Map<Destination, string>): Fault | undefined {
  if (destination.unresolved) return failed(destination.unresolved);
  const collision = collisions?.get(destination);
  if (collision) return refused("name_collision", collision);
  const unnameable = whyUnnameable(destination);
  return unnameable ? refused("unstorable", `${label(destination.secret)}: ${unnameable}`) : undefined;
}

async function readDestination(
  { sync, sharers, leavesBeside }: Observed,
  destination: Destination,
  reader: Reader,
  { force, skipSources, unmarked }: ObserveOptions,
): Promise<DestinationState | Fault> {
  const { secret, password } = destination;
  // With sources, `wantedIn` completes it from their certificates.
  const snapshot = await (skipSources ? reader.snapshot(secret) : reader.partialSnapshot(secret));
  const state: DestinationState = { sync, destination, snapshot };
  if (snapshot.state === "present" && isKeptInPlace(sync, destination)) {
    state.sharers = sharers?.get(destination);
    const isShared = Boolean(state.sharers);
    state.isBesideLeaf = isShared && Boolean(leavesBeside);
    state.sharesPassword = state.sharers?.some((other) => haveOnePassword(destination, other));
    const ownWrite = unmarked?.find((write) => write.destination === destination);
    state.mark = await readMark(destination, snapshot, { isShared, force, ownWrite }, reader.open);
    state.mark.lastWhole = await readLastWhole({ ...state, snapshot, mark: state.mark }, reader.open);
  }
  if (!password) return state;
  const text = passwordInPlace(state) ?? (await reader.secret(password));
  if (text === undefined) {
    return refused("bad_password", `${label(password)}, the password for ${label(secret)}, is not set. Set it.`);
  }
  return { ...state, password: withoutFinalNewline(text) };
}

/** The destination's password, where that is a field of the secret in place. A job's error page must be undone without it. */
function passwordInPlace(state: DestinationState): string | undefined {
  const { destination, mark } = state;
  const { password, secret } = destination;
  if (!mark || !password || !isStored(password) || secretKey(password) !== secretKey(secret)) return undefined;
  return passwordsIn(contentOf(state), state)[0] ?? earlierPasswords(state)[0];
}

/** Those that the accepted version, or a delivery that is due again, has in fields of its own. */
function earlierPasswords(state: DestinationState): string[] {
  const { accepted, delivery } = state.mark ?? {};
  return [accepted, delivery].flatMap((value) =>
    value && value !== state.snapshot ? passwordsIn(value.content, state) : [],
  );
}

function replacementsOf(states: DestinationState[], choose: (state: DestinationState) => Present | undefined) {
  const replacements = new Map<string, Present>();
  for (const state of states) {
    const value = choose(state);
    if (value) replacements.set(secretKey(state.destination.secret), value);
  }
  return replacements;
}

async function readSources(
  { sync, acceptedInputs }: Observed,
  reader: Reader,
  replacements: Replacements,
  { skipSources, hasAccepted }: ObserveOptions & { hasAccepted: boolean },
): Promise<SourceFiles> {
  async function read(reference: Reference, skip: Sync["isExcluded"]) {
    if (!acceptedInputs?.has(reference) || reader.wouldBeWritten(reference))
      return reader.drop(reference, skip, replacements.get(secretKey(reference)));
    const current = await reader.snapshot(reference);
    const accepted = current.state === "present" ? await readAccepted(reference, current, reader.open) : undefined;
    return reader.drop(reference, skip, accepted);
  }
  const reads = skipSources ? [] : sync.from.map((reference) => read(reference, sync.isExcluded));
  const readsOwnFields = hasAccepted && sync.from.every((reference) => isOwnField(sync, reference));
  const [drops, roots] = await Promise.all([
    readsOwnFields ? deliveredFields(reads) : Promise.all(reads),
    Promise.all(sync.trust.map((reference) => read(reference, skipNothing))),
  ]);
  return {
    files: drops.flatMap(({ files }) => files),
    trust: roots.flatMap(({ files }) => files),
    versions: drops.flatMap(({ version }) => version ?? []),
  };
}

/** Whether the reference names a field that the sync also writes. */
const isOwnField = ({ to }: Sync, reference: Reference): boolean =>
  reference.field !== undefined &&
  to.some(
    ({ secret, slots }) =>
      secretKey(secret) === secretKey(reference) && slots.some(({ field }) => field === reference.field),
  );

/** The fields were there when a version was accepted, so a job's write lacks them. If some came, the guards say what is lost. */
async function deliveredFields<Drop>(reads: Promise<Drop>[]): Promise<Drop[]> {
  const drops: Drop[] = [];
  const missing: Refusal[] = [];
  for (const result of await Promise.allSettled(reads)) {
    if (result.status === "fulfilled") drops.push(result.value);
    else if (result.reason instanceof Refusal && result.reason.code === "source_missing") missing.push(result.reason);
    else throw result.reason;
  }
  if (!drops.length && missing[0]) throw new Refusal("no_material", missing[0].message);
  return drops;
}
