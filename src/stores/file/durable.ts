import { closeSync, openSync, writeFileSync } from "node:fs";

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
