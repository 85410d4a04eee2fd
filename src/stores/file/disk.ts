// File calls are synchronous: for small local files, a trip through libuv's thread pool costs several times the call
// itself, and one hung mount would use up the pool's four threads. See choose-runner.ts for the thread that makes them.
import {
  closeSync,
  constants,
  fstatSync,
  openSync,
  readFileSync,
  readSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { isMainThread } from "node:worker_threads";
import { errorCode, Refusal } from "../../model/errors.ts";
import { LIMITS, MIB } from "../../model/limits.ts";

/** The main thread must never wait in `open`. */
const READ_FLAGS = constants.O_RDONLY | (isMainThread ? constants.O_NONBLOCK : 0);
const NO_THROW = { throwIfNoEntry: false };

export const isMissing = (error: unknown): boolean => errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR";

/** The result of a call on a path; undefined when nothing is there, whatever part of the path is missing. */
export function unlessMissing<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

export const statOrNothing = (path: string, stat = statSync): Stats | undefined =>
  unlessMissing(() => stat(path, NO_THROW));

/** A whole file. It takes a single read if the file has the size that is expected. */
export function readWhole(path: string, expectedSize = 0): Buffer {
  const file = openSync(path, READ_FLAGS);
  try {
    const bytes = Buffer.allocUnsafe(expectedSize + 1);
    if (readSync(file, bytes, 0, bytes.length, 0) === expectedSize) return bytes.subarray(0, expectedSize);
    checkLimits("", fstatSync(file).size);
    return readFileSync(file);
  } finally {
    closeSync(file);
  }
}

/** Refuses a file of `size` bytes that brings its source to `total` bytes and `count` files, if that is too much. */
export function checkLimits(name: string, size: number, total = size, count = 1): void {
  if (size > LIMITS.fileBytes) throw tooLarge(`${name || "the file"} is over ${LIMITS.fileBytes / MIB} MiB`);
  if (total > LIMITS.sourceBytes) throw tooLarge(`the folder contains over ${LIMITS.sourceBytes / MIB} MiB`);
  if (count > LIMITS.files) throw tooLarge(`the folder contains over ${LIMITS.files} files`);
}

const tooLarge = (excess: string) =>
  new Refusal("too_large", `${excess}. Remove or \`exclude\` what is not certificate material.`);

/** `fsync`. It is the one slow call of a write, so outside the daemon several run at a time. */
export type Flush = (file: number) => Promise<void> | void;

/** Creates a private file, and gets it onto the disk. `prepare` gets the open file once it is whole. */
export async function writeDurably(path: string, bytes: Buffer, flush: Flush, prepare?: (file: number) => void) {
  const file = openSync(path, "wx", 0o600);
  try {
    writeFileSync(file, bytes);
    prepare?.(file);
    await flush(file);
  } finally {
    closeSync(file);
  }
}

/** Gets the names in a folder onto the disk. */
export async function flushFolder(path: string, flush: Flush): Promise<void> {
  const folder = openSync(path, "r");
  try {
    await flush(folder);
  } finally {
    closeSync(folder);
  }
}
