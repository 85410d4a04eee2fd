// The passwords that are tried on a secret, each with the reference by which a config can name it.
import { label, type Reference, type SecretReference } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { passwordValuesIn } from "../inspect/survey.ts";
import { passwordFieldsFor } from "../model/field-names.ts";
import type { Content } from "../model/fields.ts";
import type { Reader } from "../sync/read/reader.ts";
import type { SyncIndex } from "./sync-index.ts";

const MOST_OWN_PASSWORDS = 4;

/** From each password to where it is kept, in the order in which they are tried. */
export type Passwords = Map<string, SecretReference>;

export class PasswordFinder {
  readonly #given: SecretReference[];
  readonly #syncIndex: SyncIndex;
  readonly #reader: Reader;
  #common?: Promise<Passwords>;

  constructor(given: SecretReference[], syncIndex: SyncIndex, reader: Reader) {
    this.#given = given;
    this.#syncIndex = syncIndex;
    this.#reader = reader;
  }

  /** The passwords in the secret's own fields, then those of the syncs that use it, then the general ones. */
  async for(secret: Reference, content: Content): Promise<Passwords> {
    // Each match of a pattern may have a password of its own, which is of no use to any other secret.
    const plain = () => this.#syncIndex.syncs.filter(({ pattern }) => !pattern).flatMap(passwordsOf);
    this.#common ??= this.#read([...this.#given, ...plain()]);
    const users = [...this.#syncIndex.writersOf(secret), ...this.#syncIndex.readersOf(secret)];
    const found = [ownPasswords(secret, content), await this.#read(users.flatMap(passwordsOf)), await this.#common];
    const passwords: Passwords = new Map();
    for (const [password, reference] of found.flatMap((some) => [...some])) {
      if (password && !passwords.has(password)) passwords.set(password, reference);
    }
    return passwords;
  }

  /** A password that cannot be read is left out. The secret that needs it is then reported as locked. */
  async #read(references: SecretReference[]): Promise<Passwords> {
    const passwords: Passwords = new Map();
    for (const reference of new Map(references.map((one) => [label(one), one])).values()) {
      const password = await this.#reader.secret(reference).catch(() => undefined);
      if (password && !passwords.has(password)) passwords.set(password, reference);
    }
    return passwords;
  }
}

const passwordsOf = ({ passwords, to }: Sync): SecretReference[] => [
  ...to.flatMap(({ password }) => password ?? []),
  ...passwords,
];

/** A keystore in JSON often has its password in the field beside it. */
function ownPasswords(secret: Reference, content: Content): Passwords {
  const fields = passwordValuesIn(content).slice(0, MOST_OWN_PASSWORDS);
  return new Map(fields.map(({ field, bytes }) => [`${bytes}`, { ...secret, field }]));
}

/** Several fields may have the same password today, and only one be this key's. Gives those that it could be. */
export function ownPasswordFieldsOf(keyField: string, password: string, content: Content): string[] {
  const equal = passwordValuesIn(content).filter(({ bytes }) => `${bytes}` === password);
  return passwordFieldsFor(
    keyField,
    equal.map(({ field = "" }) => field),
  );
}
