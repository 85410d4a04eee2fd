import { createHash, randomBytes } from "node:crypto";
import { referencesOf, type Sync, skipIn } from "../../config/sync.ts";
import { type Fault, isFault } from "../../model/fault.ts";
import { entriesOf } from "../../model/fields.ts";
import { DAY, sha256 } from "../../model/text.ts";
import type { PlannedSync } from "../../plan/plan.ts";
import type { OpenStore } from "../../stores/pool.ts";
import type { Assessment } from "../assess.ts";
import type { Engine, RunOptions } from "../engine.ts";
import { type SyncInputs, sourceFilesOf } from "../read/inputs.ts";
import type { RunResult, Warning } from "../result.ts";
import type { Run } from "../run.ts";

/** A refused source leaves no material whose dates could be watched, so it is simply reconsidered now and then. */
const REFUSAL_LIFE_MS = 600_000;
/** Keeps a digest from being a way to guess a password. */
const SALT = randomBytes(16);

interface Entry {
  /** The sync's part of the config. */
  settings: string;
  /** The stores' tokens of change, such as file times. */
  stamps?: string;
  /** Of all that the run read. */
  digest: string;
  /** When the clock alone could change the result. */
  until: number;
  result: RunResult;
}

/** The result of one sync's last idle run, good for as long as nothing that it rests on changes. It holds no material. */
export class ResultCache {
  #entry?: Entry;

  /** Whether the stamps alone could tell that the kept result is still good. */
  get hasStamps(): boolean {
    return this.#entry?.stamps !== undefined;
  }

  /** The kept result, if the stamps show that nothing has changed. */
  async unchangedResult(planned: PlannedSync, { open, clock }: Engine): Promise<RunResult | undefined> {
    const stamps = await readStamps(planned.sync, open);
    const entry = this.#validEntry(planned, clock.now());
    return stamps !== undefined && entry?.stamps === stamps ? entry.result : undefined;
  }

  /** Gives the kept result without a read if the stamps allow, else without decoding if the bytes do, else runs. */
  async resultOf(
    run: Run,
    planned: PlannedSync,
    { prefetch }: RunOptions,
    { open, clock }: Engine,
  ): Promise<RunResult> {
    const stamps = await readStamps(planned.sync, open);
    const entry = this.#validEntry(planned, clock.now());
    if (entry && stamps !== undefined && entry.stamps === stamps) return entry.result;

    const reading = await run.read({ prefetch });
    const digest = digestOf(reading.inputs);
    // A file's mode and owner show in its stamp, but not in its bytes.
    if (entry?.digest === digest && !planned.sync.to.some(({ access }) => access)) {
      entry.stamps = stamps;
      return entry.result;
    }

    this.#entry = undefined;
    const assessment = await run.assess(reading);
    const isIdle = run.isDone(assessment);
    const result = await run.finish(assessment);
    if (isIdle && !planned.collisions && !mayPassByItself(planned.sync, result)) {
      this.#entry = { settings: planned.sync.settings, stamps, digest, until: nextDeadline(assessment), result };
    }
    return result;
  }

  #validEntry({ sync, collisions }: PlannedSync, now: number): Entry | undefined {
    const entry = this.#entry;
    return entry && !collisions && entry.settings === sync.settings && now < entry.until ? entry : undefined;
  }
}

/** Undefined unless every store that the sync uses can tell of changes without a read. */
async function readStamps(sync: Sync, open: OpenStore): Promise<string | undefined> {
  const references = referencesOf(sync);
  // A store that cannot be opened is reported by the read that follows.
  const stores = await Promise.all(references.map(({ store }) => open(store))).catch(() => []);
  if (!stores.length || !stores.every((store) => store.changes?.stamp)) return undefined;
  const stamps = await Promise.all(
    references.map((reference, index) => stores[index]?.changes?.stamp?.(reference.name, skipIn(sync, reference))),
  );
  return stamps.includes(undefined) ? undefined : sha256(stamps.join("\n"));
}

/** These can end while everything that the cache compares stays as it is. */
function mayPassByItself({ fetchIssuers }: Sync, { destinations, warnings }: RunResult): boolean {
  const isPassing = ({ outcome, code }: Fault) =>
    outcome === "failed" ||
    code === "too_many_writes" ||
    code === "rolled_back" ||
    (fetchIssuers && code === "chain_incomplete");
  const isFromUpkeep = ({ code }: Warning) => code === "wrong_access" || code === "pin_unprotected";
  return destinations.some((one) => isFault(one) && isPassing(one)) || warnings.some(isFromUpkeep);
}

/** The next time at which a certificate becomes valid, expires, or is due to leave a bundle. */
function nextDeadline({ wanted, decisions, now }: Assessment): number {
  const certificates = decisions.flatMap(({ stored }) => stored.flatMap(({ material }) => material.certificates));
  if (!isFault(wanted)) certificates.push(...wanted.material.certificates);
  let soonest = isFault(wanted) ? now + REFUSAL_LIFE_MS : Infinity;
  for (const { notBefore, notAfter } of certificates) {
    for (const time of [notBefore, notAfter, notAfter + DAY]) {
      if (time >= now) soonest = Math.min(soonest, time);
    }
  }
  return soonest;
}

function digestOf(inputs: SyncInputs): string {
  const hash = createHash("sha256").update(SALT);
  const add = (description: unknown, bytes: Buffer | string = "") =>
    hash.update(JSON.stringify([description, bytes.length])).update(bytes);

  for (const { state } of inputs.destinations) {
    if (isFault(state)) {
      add(state);
      continue;
    }
    const { snapshot, password } = state;
    add([snapshot.state, snapshot.unwritable, password]);
    if (snapshot.state === "absent") continue;
    add([snapshot.version, snapshot.isWorldReadable]);
    for (const [field, bytes] of entriesOf(snapshot.content)) add(field, bytes);
  }
  const { files, trust, versions } = sourceFilesOf(inputs);
  add([inputs.passwords, inputs.unreadPasswords, isFault(inputs.sources) && inputs.sources, versions, files.length]);
  for (const { name, bytes } of [...files, ...trust]) add(name, bytes);
  return hash.digest("base64");
}
