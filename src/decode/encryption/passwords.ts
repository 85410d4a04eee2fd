import { LIMITS } from "../../model/limits.ts";
import { withoutFinalNewline } from "../../model/text.ts";
import type { DecodeContext } from "../context.ts";

/** One way of turning a password into bytes. Formats and their writers disagree, so several may be tried. */
export type PasswordEncoding = (password: string) => Buffer | undefined;

export const UTF8: PasswordEncoding[] = [(password) => Buffer.from(password)];

/** How an encrypted part takes its password. */
export interface PasswordUse {
  /** The cost of one try. */
  rounds: number;
  encodings: PasswordEncoding[];
}

/** A round count from a file, refused before any work is done if it is beyond the limit. */
export function checkedRounds(rounds: number, context: DecodeContext): number {
  if (rounds < 1) throw context.damaged("its key derivation has no rounds");
  if (rounds <= LIMITS.derivationRounds) return rounds;
  const most = LIMITS.derivationRounds.toLocaleString("en-US");
  throw context.refusal(
    "too_large",
    `asks for over ${most} rounds of key derivation. Export it with fewer iterations.`,
  );
}

/** The passwords of one source. */
export class Passwords {
  /** Those that opened something, as they were given. The empty password is always tried, and is listed as "". */
  readonly used = new Set<string>();
  readonly #given: readonly string[];
  #candidates: string[];
  #lastEncoding: PasswordEncoding | undefined;

  constructor(given: readonly string[]) {
    const bare = given.map(withoutFinalNewline);
    this.#given = given;
    this.#candidates = [...new Set([...bare, "", ...given, ...bare.map((password) => `${password}\n`)])];
  }

  /** Tries each password until `attempt` gives a result. */
  async open<Result>(
    { rounds, encodings }: PasswordUse,
    context: DecodeContext,
    attempt: (password: Buffer) => Promise<Result | undefined>,
  ): Promise<Result> {
    const ordered = encodings.toSorted((a, b) => Number(b === this.#lastEncoding) - Number(a === this.#lastEncoding));
    for (const candidate of this.#candidates) {
      for (const encoding of ordered) {
        const password = encoding(candidate);
        if (!password) continue;
        context.spend("rounds", rounds);
        const result = await attempt(password);
        if (result === undefined) continue;
        this.#recordSuccess(candidate, encoding);
        return result;
      }
    }
    const cause = this.#given.length
      ? `is locked, and no password opens it (${this.#given.length} given)`
      : "is locked, and no password was given";
    const fix = "Add its password to the sync's `passwords` or, with a command that takes it, pass --password-env";
    throw context.refusal("bad_password", `${cause}. ${fix}. If the password is right, the file is damaged.`);
  }

  /** The parts of a source mostly share a password, so what worked is tried first the next time. */
  #recordSuccess(candidate: string, encoding: PasswordEncoding): void {
    this.#candidates = [...new Set([candidate, ...this.#candidates])];
    this.#lastEncoding = encoding;
    const isOrigin = (given: string) =>
      given === candidate || withoutFinalNewline(given) === candidate.replace(/\n$/, "");
    this.used.add(candidate === "" ? "" : (this.#given.find(isOrigin) ?? candidate));
  }
}
