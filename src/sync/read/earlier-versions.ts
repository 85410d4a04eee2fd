// Reads a secret's history from the newest version back, and only as far as the caller goes on asking.
import type { Reference } from "../../config/references.ts";
import { callStore, type OpenStore } from "../../stores/pool.ts";
import type { Present } from "../../stores/store.ts";
import { instead } from "../../stores/transport/failure.ts";
import type { DestinationState, InspectOptions, StoredValue } from "../destinations/driver.ts";
import { driverOf } from "../destinations/drivers.ts";

/** Gives undefined for each gap: a version that cannot be read, or a history that the store lacks or may not list. */
export async function* versionsOf(secret: Reference, open: OpenStore): AsyncIterable<Present | undefined> {
  const { name } = secret;
  const listed = await callStore(open, secret, async ({ versions }) =>
    versions?.list(name).catch(instead(undefined, "denied")),
  );
  if (!listed) yield undefined;
  for (const { version, isReadable } of listed ?? []) {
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
): AsyncIterable<StoredValue[] | undefined> {
  const { destination } = state;
  for await (const snapshot of versionsOf(destination.secret, open)) {
    yield snapshot && (await driverOf(destination).inspect({ ...state, snapshot }, options));
  }
}
