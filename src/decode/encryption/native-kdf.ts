// The key derivations that node:crypto runs off the main thread.
import { pbkdf2, scrypt } from "node:crypto";
import { promisify } from "node:util";
import PQueue from "p-queue";

/** Up to here a derivation takes some tens of milliseconds. */
const MOST_CHEAP_ROUNDS = 100_000;

/**
 * Node has four threads for this work, and file calls and DNS lookups need the same four. Costly derivations get two
 * of them at most, so that a few sources with expensive passwords do not hold up every other sync.
 */
const costly = new PQueue({ concurrency: 2 });

const scheduled = (rounds: number, derive: () => Promise<Buffer>): Promise<Buffer> =>
  rounds > MOST_CHEAP_ROUNDS ? costly.add(derive) : derive();

export function pbkdf2Key(
  password: Buffer,
  salt: Buffer,
  rounds: number,
  size: number,
  digest: string,
): Promise<Buffer> {
  return scheduled(rounds, () => promisify(pbkdf2)(password, salt, rounds, size, digest));
}

export function scryptKey(
  password: Buffer,
  salt: Buffer,
  costs: { N: number; r: number; p: number },
  size: number,
): Promise<Buffer> {
  const rounds = costs.N * costs.r * costs.p;
  const options = { ...costs, maxmem: 512 * rounds };
  const derive = () =>
    new Promise<Buffer>((resolve, reject) =>
      scrypt(password, salt, size, options, (error, key) => (error ? reject(error) : resolve(key))),
    );
  return scheduled(rounds, derive);
}
