import { LIMITS } from "../../model/limits.ts";
import type { Place } from "../context.ts";

/** One way of turning a password into bytes. Formats and their writers disagree, so a lock may try several. */
export type Encoding = (password: string) => Buffer | undefined;

export const UTF8: Encoding[] = [(password) => Buffer.from(password)];

export interface Lock {
  rounds: number;
  encodings: Encoding[];
}

/** A round count from a file, refused before any work is done if it is beyond the limit. */
export function checkedRounds(rounds: number, place: Place): number {
  if (rounds < 1) throw place.damaged("its key derivation has no rounds");
  if (rounds <= LIMITS.derivationRounds) return rounds;
  const most = LIMITS.derivationRounds.toLocaleString("en-US");
  throw place.refusal("too_large", `asks for over ${most} rounds of key derivation. Export it with fewer iterations.`);
}

/** The passwords of one source. */
export class Keyring {
  readonly #configured: number;
  #candidates: string[];
  #lastEncoding: Encoding | undefined;

  constructor(passwords: readonly string[]) {
    // `echo` adds a newline, to the stored password or to the one that the file was made with.
    const bare = passwords.map((password) => password.replace(/\r?\n$/, ""));
    this.#candidates = [...new Set([...bare, "", ...passwords, ...bare.map((password) => `${password}\n`)])];
    this.#configured = passwords.length;
  }

  /** Tries each password until `attempt` gives a result. What worked is tried first the next time. */
  async open<Result>(
    { rounds, encodings }: Lock,
    place: Place,
    attempt: (password: Buffer) => Promise<Result | undefined>,
  ): Promise<Result> {
    const ordered = encodings.toSorted((a, b) => Number(b === this.#lastEncoding) - Number(a === this.#lastEncoding));
    for (const candidate of this.#candidates) {
      for (const encoding of ordered) {
        const password = encoding(candidate);
        if (!password) continue;
        place.spend("rounds", rounds);
        const result = await attempt(password);
        if (result === undefined) continue;
        this.#candidates = [...new Set([candidate, ...this.#candidates])];
        this.#lastEncoding = encoding;
        return result;
      }
    }
    const cause = this.#configured
      ? `is locked, and no password opens it (${this.#configured} given)`
      : "is locked, and no password was given";
    const cure = "Add its password to the sync's `passwords`, or pass --password-env";
    throw place.refusal("bad_password", `${cause}. ${cure}. If the password is right, the file is damaged.`);
  }
}
