import type { RefusalCode } from "../model/codes.ts";
import { Refusal } from "../model/errors.ts";
import { FINDINGS, type Finding, type FindingCode } from "../model/findings.ts";
import { LIMITS, MIB } from "../model/limits.ts";
import type { RawCrl } from "../model/material.ts";
import { shownName } from "../model/text.ts";
import { Budget, type Resource } from "./budget.ts";

/**
 * One way of packing material. Forms nest: a Kubernetes Secret is `yaml`, then `base64`, then `pem`.
 * `text` is any other text with an encoded value in it, such as XML or a .env file. `tar` may be compressed.
 */
export type Form = Wrapper | "pem" | "der" | "pkcs7" | "pkcs12" | "jks" | "text";

/** The forms that can contain one another without end, and so count against the limit on layers. */
const WRAPPERS = ["zip", "tar", "gzip", "base64", "hex", "json", "yaml"] as const;
type Wrapper = (typeof WRAPPERS)[number];
const isWrapper = (form: Form) => WRAPPERS.some((wrapper) => wrapper === form);

export const CRL_LABEL = "X509 CRL";

/** How a message refers to a PEM block that is no material. */
export const describeBlock = (label: string): string =>
  label === CRL_LABEL ? "a revocation list (X509 CRL)" : `a block of ${shownName(label)}`;

/** An entry of a PKCS#12 file or a Java keystore. */
export interface KeystoreEntry {
  /** A `trusted` certificate is an entry of its own to Java. Any other is part of a key's chain. */
  kind: "key" | "certificate" | "trusted" | "other";
  alias: string | undefined;
  certificate?: Buffer;
}

/** What is gathered over all the files of one source. */
export class SourceState {
  readonly budget = new Budget();
  readonly findings = new Map<string, Finding>();
  readonly keystoreEntries: KeystoreEntry[] = [];
  /** The labels of whole PEM blocks that are no material. */
  readonly otherLabels = new Set<string>();
  readonly crls: RawCrl[] = [];
  /** The forms around the latest fault. */
  formsAtFault: readonly Form[] = [];
}

interface Position {
  /** For people: `order.zip/www.crt, block 2`. */
  place: string;
  /** The forms around this place, outermost first. */
  forms: readonly Form[];
}

/** Where a reader is within a source. Findings, limits and refusals go through it, so that each names its place. */
export class DecodeContext implements Position {
  readonly source: SourceState;
  /** The file that findings name: `order.zip/www.crt`. */
  readonly file: string;
  readonly place: string;
  readonly forms: readonly Form[];

  constructor(source: SourceState, file: string, position: Position = { place: file, forms: [] }) {
    this.source = source;
    this.file = file;
    this.place = position.place;
    this.forms = position.forms;
  }

  /** A block, entry or field of what is here. */
  part(name: string): DecodeContext {
    this.spend("parts");
    return this.#with({ place: `${this.place}, ${name}` });
  }

  /** A file in the archive that is here. */
  archivedFile(path: string): DecodeContext {
    const file = `${this.place}/${path}`;
    return this.#with({ place: file }, file);
  }

  /** The same place, now known to contain this form. */
  inside(form: Form): DecodeContext {
    const forms = [...this.forms, form];
    if (forms.length > LIMITS.layers && forms.filter(isWrapper).length > LIMITS.layers) {
      const layers = `${LIMITS.layers} layers of archives, base64, hex, JSON or YAML`;
      throw this.refusal("too_large", `has more than ${layers}. Unpack it.`);
    }
    return this.#with({ forms });
  }

  #with(changes: Partial<Position>, file = this.file): DecodeContext {
    const { place = this.place, forms = this.forms } = changes;
    return new DecodeContext(this.source, file, { place, forms });
  }

  /** Records a finding, once for each file and code. */
  note(code: FindingCode, text: string = FINDINGS[code]): void {
    const id = `${code} ${this.file}`;
    if (!this.source.findings.has(id)) this.source.findings.set(id, { code, message: `${this.file}: ${text}` });
  }

  /** Passes over something that is whole but no material, and gives the empty list of what it contains. */
  skip(what: string): never[] {
    this.note("entry_skipped", `${what} skipped`);
    return [];
  }

  checkFileSize(size: number): void {
    if (size <= LIMITS.fileBytes) return;
    throw this.refusal("too_large", `is over the limit of ${LIMITS.fileBytes / MIB} MiB a file. Remove or split it.`);
  }

  /** Counts a file against the limits, before it is read. */
  spendFile(size: number): void {
    this.checkFileSize(size);
    this.spend("files");
    this.spend("bytes", size);
  }

  /** Refuses the source if it has less than this much left. Spends nothing. */
  checkBudget(resource: Resource, amount: number): void {
    const shortfall = this.source.budget.shortfall(resource, amount);
    if (shortfall) throw this.refusal("too_large", shortfall);
  }

  spend(resource: Resource, amount = 1): void {
    this.checkBudget(resource, amount);
    this.source.budget.spend(resource, amount);
  }

  /** `predicate` completes a sentence whose subject is this place. */
  refusal(code: RefusalCode, predicate: string): Refusal {
    this.source.formsAtFault = this.forms;
    return new Refusal(code, `${this.place} ${predicate}`);
  }

  damaged(how: string): Refusal {
    return this.refusal("malformed", `is damaged: ${how}. Copy or export it again, whole.`);
  }

  unsupported(what: string, fix: string): Refusal {
    return this.refusal("unsupported", `uses ${what}, which certcanon does not support. ${fix}.`);
  }

  /** Runs a parser of `what`. A parser's own error may quote the input, so it is replaced by a refusal in our words. */
  parse<Result>(what: string, parser: () => Result): Result {
    try {
      return parser();
    } catch (error) {
      throw this.#reworded(error, what);
    }
  }

  async parseAsync<Result>(what: string, parser: () => Promise<Result>): Promise<Result> {
    try {
      return await parser();
    } catch (error) {
      throw this.#reworded(error, what);
    }
  }

  #reworded(error: unknown, what: string): Refusal {
    return error instanceof Refusal ? error : this.damaged(`it is not a whole, valid ${what}`);
  }
}
