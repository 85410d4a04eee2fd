// `denyKeys` may name a key by the hash of a certificate. That hash says nothing of the key once the certificate is gone,
// so whoever sees the certificate records its key beside the destinations, and a write first looks for such records.
import type { Destination, Sync } from "../config/sync.ts";
import { type Fault, isFault, toFault } from "../model/fault.ts";
import type { Certificate } from "../model/material.ts";
import { callStore, type OpenStore } from "../stores/pool.ts";
import type { Decision } from "./decide/decision.ts";
import type { Situation } from "./decide/situation.ts";
import { decodeInputs } from "./decide/wanted.ts";
import type { DestinationInput, DestinationState, StoredValue } from "./destinations/driver.ts";
import { deniedKeyId, heldIds, holdOf, isDeniedKeyId } from "./destinations/identity.ts";
import type { Run } from "./engine.ts";
import { valuesOfVersions } from "./read/earlier-versions.ts";
import { withHolds } from "./read/marks.ts";
import type { Observation } from "./read/observe.ts";
import type { RunResult, Warning } from "./result.ts";

type Search = Pick<Situation, "sync" | "passwords" | "now"> & {
  /** The hashes of the keys in question. */
  keys: string[];
  /** Ends the search of the history at this version. */
  isLast?(values: StoredValue[]): boolean;
};

const certificatesIn = (values: StoredValue[]): Certificate[] =>
  values.flatMap(({ material }) => material.certificates);

/** Those of the keys that a destination's records or earlier versions show to be denied. */
export async function findDeniedKeys(state: DestinationState, search: Search, open: OpenStore): Promise<string[]> {
  const { sync, passwords, now, keys, isLast } = search;
  const [input] = await withHolds([{ destination: state.destination, state }], open);
  const ids = input?.hold?.state === "held" ? input.hold.ids.filter(isDeniedKeyId) : [];
  const isRecorded = (key: string) => [...sync.deniedKeys].some((hash) => ids.includes(deniedKeyId(hash, key)));
  const recorded = ids.length ? keys.filter(isRecorded) : [];
  if (recorded.length) return recorded;

  for await (const values of valuesOfVersions(state, { passwords, leafIsCa: true, now }, open)) {
    const named = certificatesIn(values ?? []).filter(({ sha256 }) => sync.deniedKeys.has(sha256));
    const found = named.map(({ spkiSha256 }) => spkiSha256).filter((key) => keys.includes(key));
    if (found.length || (values && isLast?.(values))) return found;
  }
  return [];
}

/** The situation with the denied keys that only these destinations know of. One that cannot be searched has failed. */
export async function withDeniedKeys(situation: Situation, keys: string[], due: Set<Destination>, open: OpenStore) {
  const deniedKeys = new Map<Destination, string[]>();
  async function search(input: DestinationInput): Promise<DestinationInput> {
    const { destination, state } = input;
    if (isFault(state) || !due.has(destination)) return input;
    const found = await findDeniedKeys(state, { ...situation, keys }, open).catch(toFault);
    if (isFault(found)) return { destination, state: found };
    deniedKeys.set(destination, found);
    return input;
  }
  return { ...situation, destinations: await Promise.all(situation.destinations.map(search)), deniedKeys };
}

/** Records the keys of those certificates that `denyKeys` names. Gives the fault, if the record cannot be written. */
export async function recordDeniedKeys(
  { destination, state }: DestinationInput,
  { deniedKeys }: Sync,
  certificates: Certificate[],
  open: OpenStore,
): Promise<Fault | undefined> {
  const named = certificates.filter(({ sha256, spkiSha256 }) => deniedKeys.has(sha256) && !deniedKeys.has(spkiSha256));
  const [first] = named;
  if (!first || isFault(state)) return undefined;
  const { secret } = destination;
  try {
    await callStore(open, secret, async (store) => {
      const { marks } = store;
      const snapshot = await store.read(secret.name);
      if (snapshot.state !== "present") return;
      const ids = heldIds((await marks?.readHold(secret.name, snapshot)) ?? "");
      const missing = named.map((one) => deniedKeyId(one.sha256, one.spkiSha256)).filter((id) => !ids.includes(id));
      if (missing.length) await marks?.writeHold(secret.name, holdOf([...missing, ...ids]));
    });
    return undefined;
  } catch (error) {
    const fault = toFault(error);
    const message =
      `${fault.message.replace(/\.?$/, ".")} So the key of a certificate in \`denyKeys\` cannot be recorded there, ` +
      `and could come back once that certificate is gone. Add the key's own hash to \`denyKeys\`: ${first.spkiSha256}.`;
    return { ...fault, message };
  }
}

/** After a run that wrote or refused: records the denied certificates that it met, unless they are still stored. */
export async function withKeysRecorded(
  { planned: { sync }, engine }: Run,
  { observation, decisions }: { observation: Observation; decisions: Decision[] },
  result: RunResult,
): Promise<RunResult> {
  const decoded = await decodeInputs(sync, observation);
  const delivered = isFault(decoded) ? [] : decoded.material.certificates;
  const stored = certificatesIn(decisions.flatMap((decision) => decision.stored));
  const certificates = result.destinations.some(({ outcome }) => outcome === "written")
    ? [...delivered, ...stored]
    : delivered.filter(({ sha256 }) => !stored.some((one) => one.sha256 === sha256));
  const faults = await Promise.all(
    observation.destinations.map((input) => recordDeniedKeys(input, sync, certificates, engine.open)),
  );
  const warnings = faults.flatMap((fault): Warning[] =>
    fault ? [{ code: "key_denied", message: fault.message, isAboutOneWrite: true }] : [],
  );
  return { ...result, warnings: [...result.warnings, ...warnings] };
}
