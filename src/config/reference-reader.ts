import type { StoreEntry } from "../stores/registry.ts";
import { type Complain, type Path, suggest } from "./problems.ts";
import { type Reference, type SecretReference, splitReference, tidyName } from "./references.ts";

/** Turns the text of references into references, and complains of those that lead nowhere. */
export class ReferenceReader {
  readonly #stores: Map<string, StoreEntry>;
  readonly #complain: Complain;

  constructor(stores: Map<string, StoreEntry>, complain: Complain) {
    this.#stores = stores;
    this.#complain = complain;
  }

  stored(text: string, path: Path): Reference | undefined {
    const parts = splitReference(text);
    if (!parts) return this.#reject(path, "must be STORE:NAME or STORE:NAME#FIELD.");
    const store = this.#stores.get(parts.store);
    if (!store) {
      return this.#reject(
        path,
        `no store is named "${parts.store}". ${suggest(parts.store, [...this.#stores.keys()])}`,
      );
    }
    const name = tidyName(store, parts.name);
    if (store.traits.isLocal && /^(\/|\.\.(\/|$))/.test(name)) {
      return this.#reject(path, `must be a path within the root of store "${store.name}".`);
    }
    return { store, name, field: parts.field };
  }

  /** Says nothing of a text that is no reference, since it may be the password itself. */
  secret(text: string, path: Path): SecretReference | undefined {
    const parts = splitReference(text);
    if (parts?.store === "env" && !parts.field) return { env: parts.name };
    if (parts && this.#stores.has(parts.store)) return this.stored(text, path);
    const stores = [...this.#stores.keys()].join(", ");
    return this.#reject(path, `must be env:VARIABLE or STORE:NAME (stores: ${stores}), never the secret itself.`);
  }

  #reject(path: Path, message: string): undefined {
    this.#complain(path, message);
    return undefined;
  }
}
