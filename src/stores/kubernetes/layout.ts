import { Refusal } from "../../model/errors.ts";
import { type Collection, type Connection, collection, type Metadata } from "./api.ts";
import { hasNamespaces, type KubernetesOptions, NAMESPACE_PATTERN, nameRuleOf } from "./definition.ts";
import { OBJECT_KINDS, type ObjectKind, type Stored } from "./objects.ts";

/** What one listing or watch covers: a namespace, or with `undefined` all of them. */
export type Scope = string | undefined;

/** How a store's names map to the objects of a cluster. */
export class Layout {
  readonly options: KubernetesOptions;
  readonly kind: ObjectKind;
  readonly #connection: Connection;
  readonly #isQualified: boolean;

  constructor(options: KubernetesOptions, connection: Connection) {
    this.options = options;
    this.kind = OBJECT_KINDS[options.kind ?? "secret"];
    this.#connection = connection;
    this.#isQualified = hasNamespaces(options);
  }

  /** The namespaces that the store is limited to. Undefined if it may reach any. */
  get namespaces(): string[] | undefined {
    const { namespace } = this.options;
    if (Array.isArray(namespace)) return [...new Set(namespace)];
    return this.#isQualified ? undefined : [namespace ?? this.#connection.cluster().namespace];
  }

  objectsIn(scope: Scope): Collection<Stored> {
    return collection<Stored>(this.#connection, this.kind.resource, scope);
  }

  get namespaceObjects(): Collection {
    return collection(this.#connection, "namespaces");
  }

  nameOf({ namespace, name }: Metadata): string {
    return this.#isQualified ? `${namespace}/${name}` : name;
  }

  /** The namespace of a name, or of a prefix that is long enough to tell. */
  namespaceOf(name: string): string | undefined {
    if (!this.#isQualified) return this.namespaces?.[0];
    return name.includes("/") ? name.slice(0, name.indexOf("/")) : undefined;
  }

  /** The fewest scopes that cover every name with this prefix. */
  scopesOf(prefix: string): Scope[] {
    const namespace = this.namespaceOf(prefix);
    if (namespace === undefined) return this.namespaces?.filter((one) => one.startsWith(prefix)) ?? [undefined];
    return this.#reaches(namespace) ? [namespace] : [];
  }

  /** Refuses a name that the store does not allow. Once it is part of a path, it could reach another resource. */
  locate(name: string): { objects: Collection<Stored>; objectName: string } {
    const { pattern, rule } = nameRuleOf(this.options);
    if (!pattern.test(name)) throw new Refusal("unstorable", `this store does not allow such a name; use ${rule}`);
    const namespace = this.namespaceOf(name) ?? "";
    if (!this.#reaches(namespace)) {
      throw new Refusal("unstorable", `namespace ${namespace} is not in this store's list; add it to \`namespace\``);
    }
    return { objects: this.objectsIn(namespace), objectName: objectNameOf(name) };
  }

  #reaches(namespace: string): boolean {
    return this.namespaces?.includes(namespace) ?? NAMESPACE_PATTERN.test(namespace);
  }
}

export const objectNameOf = (name: string): string => name.slice(name.indexOf("/") + 1);
