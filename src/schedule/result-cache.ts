import { createHash, randomBytes } from "node:crypto";
import { referencesOf, type Sync, skipIn } from "../config/sync.ts";
import { type Fault, isFault } from "../model/fault.ts";
import { entriesOf } from "../model/fields.ts";
import { sha256 } from "../model/text.ts";
import type { OpenStore } from "../stores/pool.ts";
import { type Observation, sourceFilesOf } from "../sync/read/observe.ts";
import type { RunResult } from "../sync/result.ts";

/** Keeps a token from being a way to guess a password. */
const SALT = randomBytes(16);

/** These can end while everything that the sync reads stays as it is. */
const PASSING: Fault["code"][] = ["too_many_writes", "rolled_back", "not_yet_trusted", "ca_in_use", "name_collision"];

/**
 * The result of one sync's last idle run. It contains no material, and is found by a change token: a text that differs
 * whenever the sync's config or anything that it reads may have changed.
 */
export class ResultCache {
  #result?: RunResult;
  #tokens: (string | undefined)[] = [];

  /** Whether the stores could give a token last time, without a read. */
  get hasStamps(): boolean {
    return this.#tokens[0] !== undefined;
  }

  /** The kept result, if nothing has changed. */
  get(token: string | undefined, now: number): RunResult | undefined {
    const isUnchanged = token !== undefined && this.#tokens.includes(token) && now < (this.#result?.idleUntil ?? 0);
    return isUnchanged ? this.#result : undefined;
  }

  set(sync: Sync, result: RunResult, tokens: { stamps?: string; observation?: string }): void {
    const isKept = result.idleUntil !== undefined && !mayChangeByItself(sync, result);
    this.#result = isKept ? result : undefined;
    this.#tokens = isKept ? [tokens.stamps, tokens.observation] : [];
  }
}

function mayChangeByItself({ fetchIssuers }: Sync, { destinations, warnings }: RunResult): boolean {
  const isPassing = ({ outcome, code }: Fault) =>
    outcome === "failed" || PASSING.includes(code) || (fetchIssuers && code === "chain_incomplete");
  return (
    destinations.some((one) => isFault(one) && isPassing(one)) || warnings.some(({ code }) => code === "wrong_access")
  );
}

/** A token that spares the reads. Undefined unless every store that the sync uses gives stamps. */
export async function tokenOfStamps(sync: Sync, open: OpenStore): Promise<string | undefined> {
  const references = referencesOf(sync);
  // A store that cannot be opened is reported by the read that follows.
  const stores = await Promise.all(references.map(({ store }) => open(store))).catch(() => []);
  if (!stores.length || !stores.every((store) => store.changes?.stamp)) return undefined;
  const stamps = await Promise.all(
    references.map((reference, index) => stores[index]?.changes?.stamp?.(reference.name, skipIn(sync, reference))),
  );
  return stamps.includes(undefined) ? undefined : sha256([sync.settings, ...stamps].join("\n"));
}

/** A token that spares the decoding. A file's mode and owner show in its stamp alone, so a sync that sets them has none. */
export function tokenOfObservation(sync: Sync, observation: Observation): string | undefined {
  if (sync.to.some(({ access }) => access)) return undefined;
  const hash = createHash("sha256").update(SALT).update(sync.settings);
  const add = (description: unknown, bytes: Buffer | string = "") =>
    hash.update(JSON.stringify([description, bytes.length])).update(bytes);

  for (const { state } of observation.destinations) {
    if (isFault(state)) {
      add(state);
      continue;
    }
    const { snapshot, password, mark } = state;
    add([snapshot.state, snapshot.unwritable, password, mark?.record?.version, mark?.note, mark?.accepted?.version]);
    if (snapshot.state === "absent") continue;
    add([snapshot.version, snapshot.isWorldReadable, snapshot.hasHold]);
    for (const [field, bytes] of entriesOf(snapshot.content)) add(field, bytes);
  }
  const { passwords, unreadPasswords, sources } = observation;
  const { files, trust, versions } = sourceFilesOf(observation);
  add([passwords, unreadPasswords, isFault(sources) && sources, versions, files.length]);
  for (const { name, bytes } of [...files, ...trust]) add(name, bytes);
  return hash.digest("base64");
}
