import type { Config } from "../config/config.ts";
import { label, type SecretReference } from "../config/references.ts";
import { StoreError } from "../model/errors.ts";
import { StorePool } from "../stores/pool.ts";
import type { StoreEntry } from "../stores/registry.ts";
import type { Store, StoreContext } from "../stores/store.ts";
import { type Clock, systemClock } from "../system/clock.ts";
import type { Engine } from "./engine.ts";
import { IssuerDownloads } from "./issuers/downloads.ts";
import { Reader } from "./read/reader.ts";
import { ShutdownGate } from "./write/shutdown-gate.ts";
import { WriteRate } from "./write/write-rate.ts";

export interface ConnectOptions {
  clock?: Clock;
  isDaemon?: boolean;
  /** Replaces the plain opening of a store, to measure or to simulate its calls. */
  openStore?(entry: StoreEntry, context: StoreContext): Promise<Store>;
}

export interface Connection extends Engine {
  stores: StorePool;
  isDaemon?: boolean;
  /** The current value of a token that the config refers to by this text. */
  token(reference: string): Promise<string>;
  /** Goes over to another config, and gives the function that closes the stores that this one no longer needs. */
  reload(config: Config): Promise<() => Promise<void>>;
}

/** Connects a config to its stores, each opened when it is first used, and to its lock. */
export async function connect(config: Config, options: ConnectOptions = {}): Promise<Connection> {
  const { clock = systemClock, isDaemon, openStore = (entry, context) => entry.open(context) } = options;
  const stores = new StorePool((entry, memory) =>
    openStore(entry, { resolve: token, isDaemon, memory, sleep: (ms) => clock.sleep(ms), now: () => clock.now() }),
  );

  let { secrets } = config;

  function reload(next: Config): Promise<() => Promise<void>> {
    // A notification that is still on its way may need a token that only the config before names.
    secrets = new Map([...secrets, ...next.secrets]);
    return stores.reload(new Set(next.stores.values()));
  }

  async function token(text: string): Promise<string> {
    const reference = secrets.get(text) as SecretReference;
    const value = (await new Reader(stores.open).secret(reference))?.trim();
    if (!value) throw new StoreError(`${label(reference)} is empty or not set. Put the token there.`);
    return value;
  }

  const lock = config.lock && (await import("../stores/locks/lease.ts")).leaseLock(config.lock, clock);
  return {
    stores,
    open: stores.open,
    isDaemon,
    token,
    reload,
    lock,
    clock,
    gate: new ShutdownGate(),
    writeRate: new WriteRate(clock),
    issuerDownloads: new IssuerDownloads(clock, { isDaemon }),
  };
}
