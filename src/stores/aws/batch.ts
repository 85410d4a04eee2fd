import type { Snapshot } from "../store.ts";
import { ignoreStoreError, isFailure } from "../transport/failure.ts";
import type { Api } from "./api.ts";
import { present } from "./snapshot.ts";

const BATCH_SIZE = 20;
/** Bounds the memory of replies in flight, and keeps a call's deadline from running while it waits for a socket. */
const PARALLEL_BATCHES = 16;
const DENIED_PAUSE_MS = 10 * 60_000;

/** Reads many secrets, 20 a call. One that fails is left out, and the direct read that follows reports why. */
export function batchReader(api: Api): (names: string[]) => Promise<Map<string, Snapshot>> {
  let deniedUntil = 0;

  async function readBatch(names: string[], found: Map<string, Snapshot>): Promise<void> {
    const { SecretValues = [], Errors = [] } = await api.batchGet({ SecretIdList: names });
    for (const value of SecretValues) {
      const name = names.find((asked) => asked === value.Name || asked === value.ARN);
      if (name) found.set(name, present(value));
    }
    for (const { SecretId, ErrorCode } of Errors) {
      if (SecretId && ErrorCode === "ResourceNotFoundException") found.set(SecretId, { state: "absent" });
    }
  }

  return async (names) => {
    const found = new Map<string, Snapshot>();
    const waiting = [...new Set(names)];

    async function work(): Promise<void> {
      while (waiting.length > 0 && performance.now() >= deniedUntil) {
        await readBatch(waiting.splice(-BATCH_SIZE), found).catch((error: unknown) => {
          if (isFailure(error, "denied")) deniedUntil = performance.now() + DENIED_PAUSE_MS;
          ignoreStoreError(error);
        });
      }
    }
    await Promise.all(Array.from({ length: PARALLEL_BATCHES }, work));
    return found;
  };
}
