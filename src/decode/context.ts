import type { RefusalCode } from "../model/codes.ts";
import { Refusal } from "../model/errors.ts";
import { FINDINGS, type Finding, type FindingCode } from "../model/findings.ts";
import { LIMITS, MIB } from "../model/limits.ts";
import { Budget, type Resource } from "./budget.ts";
import type { Keyring } from "./encryption/passwords.ts";

/** DER that is known by its shape and not yet parsed, so that limits are met before the costly work. */
export interface Plain {
  kind: "certificate" | "key" | "request";
  der: Buffer;
  place: Place;
}

export interface Locked {
  kind: "locked";
  /** What opening it costs when the first password is right. */
  rounds: number;
  open(keyring: Keyring): Promise<Item[]>;
  place: Place;
}

export type Item = Plain | Locked;

/** A string in a JSON or YAML document. */
export interface Value {
  key: string | undefined;
  text: string;
}

/** What the files of one source share. */
export class Source {
  readonly budget = new Budget();
  readonly findings = new Map<string, Finding>();
}

/** Where a reader is within a source. Findings, limits and refusals go through it, so each names its place. */
export class Place {
  readonly name: string;
  readonly #source: Source;
  readonly #file: string;
  readonly #layers: number;

  constructor(source: Source, file: string, name = file, layers = 0) {
    this.name = name;
    this.#source = source;
    this.#file = file;
    this.#layers = layers;
  }

  part(name: string): Place {
    this.spend("parts");
    return new Place(this.#source, this.#file, `${this.name}, ${name}`, this.#layers);
  }

  /** A file in the archive that is here. */
  entry(path: string): Place {
    return new Place(this.#source, `${this.name}/${path}`, undefined, this.#layers);
  }

  /** The same place, one wrapper further in. */
  unwrapped(): Place {
    if (this.#layers < LIMITS.layers) return new Place(this.#source, this.#file, this.name, this.#layers + 1);
    throw this.refusal("too_large", `has more than ${LIMITS.layers} layers of zip, base64, JSON or YAML. Unpack it.`);
  }

  item(kind: Plain["kind"], der: Buffer): Plain {
    this.spend(kind);
    return { kind, der, place: this };
  }

  lock(rounds: number, open: Locked["open"]): Locked {
    this.spend("locked");
    return { kind: "locked", rounds, open, place: this };
  }

  /** Records a finding, once for each file and code. */
  note(code: FindingCode, text: string = FINDINGS[code]): void {
    const id = `${code} ${this.#file}`;
    if (!this.#source.findings.has(id)) this.#source.findings.set(id, { code, message: `${this.#file}: ${text}` });
  }

  /** Passes over something that is whole but no material. */
  skip(what: string): Item[] {
    this.note("entry_skipped", `${what} skipped`);
    return [];
  }

  admitFile(size: number): void {
    if (size > LIMITS.fileBytes) {
      throw this.refusal("too_large", `is over the limit of ${LIMITS.fileBytes / MIB} MiB a file. Remove or split it.`);
    }
    this.spend("files");
    this.spend("bytes", size);
  }

  afford(resource: Resource, amount: number): void {
    const shortfall = this.#source.budget.shortfall(resource, amount);
    if (shortfall) throw this.refusal("too_large", shortfall);
  }

  spend(resource: Resource, amount = 1): void {
    this.afford(resource, amount);
    this.#source.budget.spend(resource, amount);
  }

  refusal(code: RefusalCode, predicate: string): Refusal {
    return new Refusal(code, `${this.name} ${predicate}`);
  }

  damaged(how: string): Refusal {
    return this.refusal("malformed", `is damaged: ${how}. Copy or export it again, whole.`);
  }

  unsupported(what: string, cure: string): Refusal {
    return this.refusal("unsupported", `uses ${what}, which certcanon does not support. ${cure}.`);
  }

  /** Runs a parser. Its own errors may quote the input, so they are replaced. */
  guard<Result>(what: string, parse: () => Result): Result {
    const reword = (error: unknown): never => {
      throw error instanceof Refusal ? error : this.damaged(`it is not a whole, valid ${what}`);
    };
    try {
      const result = parse();
      return result instanceof Promise ? (result.catch(reword) as Result) : result;
    } catch (error) {
      return reword(error);
    }
  }
}
