// Reads a secret's history from the newest version back, and only as far as the caller goes on asking.
import { label, type Reference } from "../../config/references.ts";
import type { Sync } from "../../config/sync.ts";
import { decode } from "../../decode/decode.ts";
import { NO_MATERIAL } from "../../inspect/value.ts";
import { Refusal } from "../../model/errors.ts";
import type { Material } from "../../model/material.ts";
import { callStore, type OpenStore } from "../../stores/pool.ts";
import type { Present } from "../../stores/store.ts";
import { instead } from "../../stores/transport/failure.ts";
import type { DestinationState, InspectOptions, StoredValue } from "../destinations/driver.ts";
import { driverOf } from "../destinations/drivers.ts";
import { filesOf } from "./reader.ts";

/**
 * Gives undefined for each gap: a version that cannot be read, or a history that the store lacks or may not list.
 * Versions that are newer than `newest` are left out.
 */
export async function* versionsOf(
  secret: Reference,
  open: OpenStore,
  newest?: string,
): AsyncIterable<Present | undefined> {
  const { name } = secret;
  const listed = await callStore(open, secret, async ({ versions }) =>
    versions?.list(name).catch(instead(undefined, "denied")),
  );
  if (!listed) yield undefined;
  const start = Math.max(listed?.findIndex(({ version }) => version === newest) ?? 0, 0);
  for (const { version, isReadable } of listed?.slice(start) ?? []) {
    if (!isReadable) yield undefined;
    else
      yield await callStore(open, secret, async ({ versions }) =>
        versions?.read(name, version).catch(instead(undefined, "denied")),
      );
  }
}

/** What each version of a destination contains, with undefined for each gap. */
export async function* valuesOfVersions(
  state: DestinationState,
  options: InspectOptions,
  open: OpenStore,
  newest?: string,
): AsyncIterable<StoredValue[] | undefined> {
  const { destination } = state;
  for await (const snapshot of versionsOf(destination.secret, open, newest)) {
    yield snapshot && (await driverOf(destination).inspect({ ...state, snapshot }, options));
  }
}

/** What each version of a sync's sources contains, with undefined for each gap. */
export async function* materialOfSourceVersions(
  { from, isExcluded }: Sync,
  passwords: string[],
  open: OpenStore,
): AsyncIterable<Material | undefined> {
  for (const source of from) {
    const { hasFolders, sourceVersions } = source.store.traits;
    let oldest: Present | undefined;
    // The files of a drop are replaced without leaving a version of the whole.
    for await (oldest of hasFolders ? [] : versionsOf(source, open)) {
      yield oldest && (await decodeVersion(source, oldest, isExcluded, passwords));
    }
    const hasAgedOut = sourceVersions === "ascending" && oldest?.version !== "1";
    if (!oldest || hasAgedOut) yield undefined;
  }
}

async function decodeVersion(source: Reference, { content }: Present, skip: Sync["isExcluded"], passwords: string[]) {
  try {
    return await decode(filesOf(label(source), content, source.field, skip), { passwords });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return error.code === "bad_password" ? undefined : NO_MATERIAL;
  }
}
