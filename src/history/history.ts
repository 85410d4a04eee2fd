import { distinct } from "../canon/certificates.ts";
import { label } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { toFault } from "../model/fault.ts";
import { isoTime } from "../model/text.ts";
import type { OpenStore } from "../stores/pool.ts";
import { callStore } from "../stores/pool.ts";
import type { VersionInfo } from "../stores/store.ts";
import { compareBundles, compareSets, viewOfStored } from "../sync/decide/difference.ts";
import { holdsDeniedKey } from "../sync/denied-keys.ts";
import type { StoredValue } from "../sync/destinations/driver.ts";
import type { Engine } from "../sync/engine.ts";
import type { BundleChanges, SetChanges } from "../sync/result.ts";
import { readTimelines, type StoredVersion, type Timeline } from "./timelines.ts";

/** As many as AWS keeps. */
export const DEEPEST_HISTORY = 100;

export type DestinationHistory = Awaited<ReturnType<typeof describeTimeline>>;
export type VersionReport = DestinationHistory["versions"][number];

/** Each destination's versions, newest first, with what changed between them. It shows no value. */
export async function readHistory(sync: Sync, engine: Pick<Engine, "open" | "clock">): Promise<DestinationHistory[]> {
  const timelines = await readTimelines(sync, DEEPEST_HISTORY, engine);
  return Promise.all(timelines.map((timeline) => describeTimeline(sync, timeline, engine.open)));
}

async function describeTimeline(sync: Sync, timeline: Timeline, open: OpenStore) {
  const { destination, hasHistory, fault } = timeline;
  const versions = timeline.versions.filter(({ version }) => version !== undefined);
  const { infos, failure } = versions.length ? await listVersions(timeline, open) : { infos: [] };
  return {
    sync: sync.name,
    secret: label(destination.secret),
    hasHistory,
    code: fault?.code,
    message: fault?.message ?? failure,
    versions: versions.map((one, index) => {
      const writtenAt = infos.find(({ version }) => version === one.version)?.writtenAt;
      return {
        version: one.version as string,
        current: one === timeline.versions[0],
        pinned: one.version === destination.pin?.version,
        writtenAt: writtenAt === undefined ? null : isoTime(writtenAt),
        ...describeValue(one.stored),
        keyDenied: holdsDeniedKey(sync, one.stored),
        changes: changesFrom(versions[index + 1], one, sync),
      };
    }),
  };
}

/** Only the times come from here. Some stores need a further permission for them, so a failure is merely told. */
async function listVersions(
  { destination: { secret } }: Timeline,
  open: OpenStore,
): Promise<{ infos: VersionInfo[]; failure?: string }> {
  try {
    return { infos: (await callStore(open, secret, async (store) => store.versions?.list(secret.name))) ?? [] };
  } catch (error) {
    return { infos: [], failure: `the versions' times are unknown. ${toFault(error).message}` };
  }
}

function describeValue(stored: StoredValue[]) {
  const { leaf, key } = viewOfStored(stored);
  const [request] = stored.flatMap(({ material }) => material.requests);
  return {
    subject: (leaf ?? request)?.subject ?? null,
    sha256: leaf?.sha256 ?? null,
    issuer: leaf?.issuer ?? null,
    names: leaf?.names ?? [],
    notAfter: leaf ? isoTime(leaf.notAfter) : null,
    spkiSha256: key ?? request?.spkiSha256 ?? null,
    certificates: certificatesOf(stored).length,
    /** Why it could not be read whole. */
    problem: stored.find(({ refusal }) => refusal)?.refusal ?? null,
  };
}

function changesFrom(
  before: StoredVersion | undefined,
  after: StoredVersion,
  { kind }: Sync,
): SetChanges | BundleChanges | null {
  if (!before) return null;
  const [from, to] = [viewOfStored(before.stored), viewOfStored(after.stored)];
  // A chain that is stored by itself has no leaf to compare, and is told as a bundle is.
  const isListOfCas = kind === "bundle" || (kind === "certificate" && !to.leaf && !to.key);
  return isListOfCas
    ? compareBundles(certificatesOf(before.stored), certificatesOf(after.stored))
    : compareSets(from, to);
}

const certificatesOf = (stored: StoredValue[]) => distinct(stored.flatMap(({ material }) => material.certificates));
