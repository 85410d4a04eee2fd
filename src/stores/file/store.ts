import { setMaxListeners } from "node:events";
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { describeFileError, errorCode, Refusal, StoreError } from "../../model/errors.ts";
import { readSettled } from "../settle.ts";
import type { Store, StoreContext, WriteRequest } from "../store.ts";
import { ignoreStoreError, instead } from "../transport/failure.ts";
import { isOwnRecord } from "./archive.ts";
import { chooseRunner } from "./choose-runner.ts";
import type { FileOptions } from "./definition.ts";
import type { Change, Prepared } from "./secret-file.ts";

export async function open(options: FileOptions, { isDaemon }: StoreContext): Promise<Store> {
  const runner = await chooseRunner(options, isDaemon);
  const closing = new AbortController();
  // Each drop that is settling listens, and past ten Node would print a warning.
  setMaxListeners(0, closing.signal);
  /** Writes that are prepared, and not yet made. */
  const waiting = new Map<string, { change: Change; prepared: Prepared }>();

  const sleep = (ms: number) =>
    setTimeout(ms, undefined, { signal: closing.signal }).catch(() => {
      throw new StoreError("the store was closed before its files had settled.");
    });
  const readHold = (name: string) => runner.run("readHold", name).catch(cannot("read"));
  const listVersions = (name: string) => runner.run("listVersions", name).catch(cannot("read"));
  const readVersion = (name: string, version: string) => runner.run("readVersion", name, version).catch(cannot("read"));

  function changeOf(name: string, { content, base, access, addsKey }: WriteRequest): Change {
    if (base.state === "absent" && !options.create && !isOwnRecord(name)) {
      throw new StoreError("the file does not exist and the store has `create: false`. Create it, empty.");
    }
    const replaced = base.state === "present" ? (base.content as Buffer) : undefined;
    return { base: replaced, bytes: content as Buffer, access, addsKey };
  }

  return {
    read: (name) => runner.run("read", name).catch(cannot("read")),
    list: (prefix, { withDeleted = false } = {}) => runner.run("list", prefix, withDeleted).catch(cannot("list")),

    async write(name, request) {
      const change = changeOf(name, request);
      const ready = waiting.get(name);
      const prepared = ready && isDeepStrictEqual(ready.change, change) ? ready.prepared : undefined;
      if (prepared) waiting.delete(name);
      return runner
        .run("replace", name, change, prepared)
        .catch(instead({ outcome: "unknown" }, "timeout", "interrupted"))
        .catch(cannot("write"));
    },

    files: {
      async prepare(name, request) {
        const change = changeOf(name, request);
        const prepared = await runner.run("prepare", name, change).catch(cannot("write"));
        waiting.set(name, { change, prepared });
        return async () => {
          if (waiting.get(name)?.prepared !== prepared) return;
          waiting.delete(name);
          // A later write removes what this leaves.
          await runner.run("discard", name, prepared).catch(cannot("remove")).catch(ignoreStoreError);
        };
      },

      readDrop: (name, skip) =>
        readSettled(
          (settling) => runner.run("attemptDrop", name, settling, skip),
          options.settleSeconds * 1000,
          sleep,
        ).catch(cannot("read")),

      fixAccess: (name, access, { dryRun = false }) =>
        runner.run("fixAccess", name, access, dryRun).catch(cannot("set the access to")),
    },

    versions: {
      list: listVersions,
      read: readVersion,
      remove: (name, version) => runner.run("removeVersion", name, version).catch(cannot("remove")),
    },

    marks: {
      readHold,
      readHoldOfAbsent: readHold,
      writeHold: (name, mark) => runner.run("writeHold", name, mark).catch(cannot("write")),
      accepted: {
        async read(name, current, part) {
          const mark = await runner.run("readAccepted", name, current.version, part).catch(cannot("read"));
          return mark?.version === current.version ? { ...mark, value: current } : mark;
        },
        write: (name, next, earlier, part) =>
          runner.run("writeAccepted", name, next, earlier, part).catch(cannot("write")),
        readDelivery: (name, { delivery = "" }) => readVersion(name, delivery),
      },
    },

    changes: {
      // Without a stamp a read follows, and that reports the error.
      stamp: (name, skip) => runner.run("stamp", name, skip).catch(() => undefined),

      watch: (target, listener) => runner.watch(target, listener),
    },

    close() {
      closing.abort();
      return runner.close();
    },
  };
}

/** For `catch`: explains an error of the file system. */
const cannot =
  (action: string) =>
  (error: unknown): never => {
    if (error instanceof Refusal || !errorCode(error)) throw error;
    const { path = "the file" } = error as NodeJS.ErrnoException;
    throw new StoreError(`cannot ${action} ${path}: ${describeFileError(error)}.`);
  };
