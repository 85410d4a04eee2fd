// What the main thread and a file store's thread tell each other. Each message is a list of requests, or of replies.
import type { RefusalCode } from "../../../model/codes.ts";
import { Refusal, StoreError } from "../../../model/errors.ts";
import type { FileOptions } from "../definition.ts";
import type { OperationName } from "../operations.ts";

export interface ThreadData {
  options: FileOptions;
  /** One cell of shared memory, in which the thread waits for the answer to its `ask`. */
  verdict: Int32Array;
  /** Another cell, with the id of the request that the thread is working on, or one of `RUNNING`. */
  running: Int32Array;
}

export const RUNNING = { starting: 0, nothing: -1, givenUp: -2 } as const;

export const VERDICT = { pending: 0, skip: 1, keep: 2 } as const;

/** A function cannot cross to the thread, so `skipId` stands for a request's `Skip`, and the thread asks about it. */
export type Request =
  | { type: "run"; id: number; skipId?: number; operation: OperationName; args: unknown[] }
  | { type: "watch"; id: number; skipId?: number; name: string; patternDepth?: number }
  | { type: "unwatch"; id: number };

/** `id` is that of the request. */
export type Reply =
  | { type: "result"; id: number; result: unknown }
  | { type: "error"; id: number; error: PackedError }
  | { type: "ask"; id: number; path: string }
  | { type: "changed"; id: number }
  | { type: "watchFailed"; id: number; message: string }
  | { type: "unwatched"; id: number }
  /** The thread is through with the last list of requests. */
  | { type: "idle" };

/** An error that crosses to another thread loses its class and its properties. */
type PackedError =
  | { kind: "refusal"; code: RefusalCode; message: string }
  | { kind: "store"; message: string }
  | { kind: "other"; error: Error; code?: string; path?: string };

export function packError(error: unknown): PackedError {
  if (error instanceof Refusal) return { kind: "refusal", code: error.code, message: error.message };
  if (error instanceof StoreError) return { kind: "store", message: error.message };
  const { code, path } = error as NodeJS.ErrnoException;
  return { kind: "other", error: error as Error, code, path };
}

export function unpackError(packed: PackedError): Error {
  if (packed.kind === "refusal") return new Refusal(packed.code, packed.message);
  if (packed.kind === "store") return new StoreError(packed.message);
  return Object.assign(packed.error, { code: packed.code, path: packed.path });
}

/** A Buffer that crosses to another thread arrives as a Uint8Array. This turns each back, in place. */
export function restoreBuffers(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  if (typeof value !== "object" || value === null) return value;
  for (const [key, inner] of Object.entries(value)) Reflect.set(value, key, restoreBuffers(inner));
  return value;
}
