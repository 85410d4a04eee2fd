import type { Readable, Writable } from "node:stream";

/** A command's streams. `process` is one, and a test passes its own. */
export interface Io {
  stdin: Readable;
  stdout: Writable & { isTTY?: boolean; hasColors?(): boolean };
  stderr: Writable & { isTTY?: boolean };
}
