import { setTimeout as sleep } from "node:timers/promises";
import type { Config } from "../config/config.ts";
import { label, type SecretReference, type StoreEntry } from "../config/references.ts";
import type { Notifier } from "../daemon/notify.ts";
import { StoreError } from "../model/errors.ts";
import { openStore } from "../stores/open.ts";
import type { Store } from "../stores/store.ts";
import type { Log } from "../sync/lines.ts";
import { type OpenStore, Reader } from "../sync/reader.ts";
import type { Engine } from "../sync/run.ts";
import { Writes } from "../sync/writes.ts";

export interface Wiring extends Omit<Engine, "onWritten"> {
  notifier(log: Log): Promise<Notifier | undefined>;
}

/** Connects a config to its stores, each opened when it is first used, and to its lock. */
export async function wire(config: Config, wrap = (store: Store, _entry: StoreEntry) => store): Promise<Wiring> {
  const stores = new Map<StoreEntry, Promise<Store>>();

  const open: OpenStore = (entry) => {
    const store =
      stores.get(entry) ?? openStore(entry.options, { resolve: token }).then((opened) => wrap(opened, entry));
    if (!stores.has(entry)) store.catch(() => stores.delete(entry));
    stores.set(entry, store);
    return store;
  };

  async function token(text: string): Promise<string> {
    const reference = config.secrets.get(text) as SecretReference;
    const value = (await new Reader(open).secret(reference))?.trim();
    if (!value) throw new StoreError(`${label(reference)} is empty or not set. Put the token there.`);
    return value;
  }

  const lock = config.lock && (await import("../stores/locks/lease.ts")).leaseLock(config.lock);
  const notifier = async (log: Log) =>
    config.notify && new (await import("../daemon/notify.ts")).Notifier(config.notify, token, log);
  return { open, notifier, lock, sleep, writes: new Writes() };
}

/** Settles with the name of the first signal that asks the process to end. */
export const stopSignal = (): Promise<string> =>
  new Promise((resolve) => {
    for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => resolve(signal));
  });
