import { label } from "../../config/references.ts";
import type { Destination, Sync } from "../../config/sync.ts";
import { type Fault, failed, isFault, refused, toFault } from "../../model/fault.ts";
import type { SourceFile } from "../../model/material.ts";
import type { PlannedSync } from "../../plan/plan.ts";
import type { DestinationState } from "../destinations/driver.ts";
import { whyUnnameable } from "../destinations/store-limits.ts";
import type { Reader } from "./reader.ts";

export interface DestinationInput {
  destination: Destination;
  state: DestinationState | Fault;
}

export interface SourceFiles {
  files: SourceFile[];
  trust: SourceFile[];
  versions: string[];
}

/** Everything that one decision rests on, as bytes. */
export interface SyncInputs {
  destinations: DestinationInput[];
  sources: SourceFiles | Fault;
  passwords: string[];
  /** Matters only if something then stays locked. */
  unreadPasswords: Fault[];
}

export interface ReadOptions {
  /** Destinations that already failed in this run, and are not asked again. */
  faults?: ReadonlyMap<Destination, Fault>;
  skipSources?: boolean;
}

const skipNothing = () => false;
const NO_SOURCES: SourceFiles = { files: [], trust: [], versions: [] };

/** Destinations come first: a replica that read them last could win a write with material that is out of date. */
export async function readInputs(planned: PlannedSync, reader: Reader, options: ReadOptions = {}): Promise<SyncInputs> {
  const { sync, collisions } = planned;
  const destinations = await Promise.all(
    sync.to.map(async (destination): Promise<DestinationInput> => {
      const known = options.faults?.get(destination) ?? configFault(destination, collisions);
      return { destination, state: known ?? (await readDestination(sync, destination, reader).catch(toFault)) };
    }),
  );
  const [sources, ...passwords] = await Promise.all([
    readSources(options.skipSources ? { ...sync, from: [] } : sync, reader).catch(toFault),
    ...sync.passwords.map(async (reference) => {
      const password = await reader.secret(reference).catch(toFault);
      return password ?? refused("bad_password", `${label(reference)} is not set.`);
    }),
  ]);
  return {
    destinations,
    sources,
    passwords: passwords.filter((password) => typeof password === "string"),
    unreadPasswords: passwords.filter(isFault),
  };
}

/** The sources' files, or none where they could not be read. */
export const sourceFilesOf = ({ sources }: SyncInputs): SourceFiles => (isFault(sources) ? NO_SOURCES : sources);

/** What rules a destination out before its store is asked. */
function configFault(destination: Destination, collisions?: Map<Destination, string>): Fault | undefined {
  if (destination.unresolved) return failed(destination.unresolved);
  const collision = collisions?.get(destination);
  if (collision) return refused("name_collision", collision);
  const unnameable = whyUnnameable(destination);
  return unnameable ? refused("unstorable", `${label(destination.secret)}: ${unnameable}`) : undefined;
}

async function readDestination(
  sync: Sync,
  destination: Destination,
  reader: Reader,
): Promise<DestinationState | Fault> {
  const { secret, password } = destination;
  const snapshot = await reader.snapshot(secret);
  if (!password) return { sync, destination, snapshot };
  const text = await reader.secret(password);
  if (text === undefined) {
    return refused("bad_password", `${label(password)}, the password for ${label(secret)}, is not set. Set it.`);
  }
  // An editor's or echo's final newline is no part of a password.
  return { sync, destination, snapshot, password: text.replace(/\r?\n$/, "") };
}

async function readSources(sync: Sync, reader: Reader): Promise<SourceFiles> {
  const [drops, roots] = await Promise.all([
    Promise.all(sync.from.map((reference) => reader.drop(reference, sync.isExcluded))),
    Promise.all(sync.trust.map((reference) => reader.drop(reference, skipNothing))),
  ]);
  return {
    files: drops.flatMap(({ files }) => files),
    trust: roots.flatMap(({ files }) => files),
    versions: drops.flatMap(({ version }) => version ?? []),
  };
}
