import { realpath } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import type { Config } from "../config/config.ts";
import { parseConfig, readConfigText } from "../config/load.ts";
import { UsageError } from "../model/errors.ts";
import { toFault } from "../model/fault.ts";
import type { Emit } from "../report/event.ts";
import { storeEntry, storeOptions } from "../stores/registry.ts";
import type { Store } from "../stores/store.ts";

/** An editor may write a file in several steps. */
const SETTLE_SECONDS = 0.3;

interface ReloaderParts {
  /** The config that is in force. */
  current(): Config;
  /** Puts another in force. A `UsageError` refuses it. */
  apply(config: Config): Promise<void>;
  emit: Emit;
}

/** Reads the config again when its file changes, or when it is asked to. A broken one leaves the old one in force. */
export class ConfigReloader {
  readonly #parts: ReloaderParts;
  /** What the file held when it was last read, valid or not; undefined when it could not be read. */
  #text?: string;
  #latest: Promise<void> = Promise.resolve();
  #folder?: Store;
  #isStopped = false;

  constructor(parts: ReloaderParts) {
    this.#parts = parts;
    this.#text = parts.current().text;
  }

  /** The file store's watch serves, since it follows symlinks and the `..data` swap of a mounted ConfigMap. */
  async watch(): Promise<void> {
    const { current, emit } = this.#parts;
    const path = resolve(current().file);
    const root = dirname(path);
    const followOutside = !(await realpath(path).catch(() => "")).startsWith(`${root}/`);
    const options = { type: "file", root, settleSeconds: SETTLE_SECONDS, followOutside };
    // Not opened as a daemon's store, so that a file on a local disk costs no thread, which takes over 10 MB.
    this.#folder = await storeEntry("config", storeOptions.parse(options), "/").open({ resolve: async () => "" });
    this.#folder.changes?.watch?.(
      { name: basename(path) },
      {
        onChange: () => this.reloadIfChanged(),
        onError: (message) => emit({ type: "warning", code: "watch_failed", message }),
      },
    );
    // The file may have changed between its first read and the start of the watch.
    this.reloadIfChanged();
  }

  reloadIfChanged(): void {
    this.#latest = this.#latest.then(() => this.#reload({ onlyIfChanged: true }));
  }

  /** Also when the file is as it was, since credentials in other files may not be. */
  reload(): void {
    this.#latest = this.#latest.then(() => this.#reload({ onlyIfChanged: false }));
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#folder?.close?.();
  }

  async #reload({ onlyIfChanged }: { onlyIfChanged: boolean }): Promise<void> {
    const { current, apply, emit } = this.#parts;
    const earlierText = this.#text;
    const isNews = () => !this.#isStopped && (!onlyIfChanged || this.#text !== earlierText);
    try {
      this.#text = undefined;
      this.#text = await readConfigText(current().file);
      if (isNews()) await apply(await parseConfig(current().file, this.#text, { earlier: current() }));
    } catch (error) {
      const message = error instanceof UsageError ? error.message : toFault(error).message;
      if (isNews()) emit({ type: "reload_failed", problems: message.split("\n") });
    }
  }
}
