// Every kind of store. The config's schema is made from this list.
import { resolve } from "node:path";
import * as z from "zod";
import { acm } from "./acm/definition.ts";
import { aws } from "./aws/definition.ts";
import { azure } from "./azure/definition.ts";
import { azureCertificates } from "./azure-certificates/definition.ts";
import type { StoreDefinition } from "./definition.ts";
import { file } from "./file/definition.ts";
import { gcp } from "./gcp/definition.ts";
import { gcpCertificates } from "./gcp-certificates/definition.ts";
import { https } from "./https/definition.ts";
import { kubernetes } from "./kubernetes/definition.ts";
import { s3 } from "./s3/definition.ts";
import type { SecretEvent } from "./secret-event.ts";
import type { Store, StoreContext } from "./store.ts";
import type { Traits } from "./traits.ts";
import { vault } from "./vault/definition.ts";

/** An adapter imports its SDK, so it is loaded only when a store of its kind is first used. */
export const STORE_KINDS = [
  register(file, () => import("./file/store.ts")),
  register(aws, () => import("./aws/store.ts")),
  register(s3, () => import("./s3/store.ts")),
  register(https, () => import("./https/store.ts")),
  register(gcp, () => import("./gcp/store.ts")),
  register(azure, () => import("./azure/store.ts")),
  register(vault, () => import("./vault/store.ts")),
  register(kubernetes, () => import("./kubernetes/store.ts")),
  register(acm, () => import("./acm/store.ts")),
  register(azureCertificates, () => import("./azure-certificates/store.ts")),
  register(gcpCertificates, () => import("./gcp-certificates/store.ts")),
];

interface Adapter<Options> {
  /** Makes no call. */
  open(options: Options, context: StoreContext): Store | Promise<Store>;
}

interface StoreKind extends StoreDefinition {
  load(): Promise<Adapter<Record<string, unknown>>>;
}

function register<Schema extends z.ZodObject>(
  definition: StoreDefinition<Schema>,
  load: () => Promise<Adapter<z.infer<Schema>>>,
): StoreKind {
  return { ...definition, load };
}

export const storeOptions = z.discriminatedUnion("type", STORE_KINDS.map(({ options }) => options) as [z.ZodObject]);

/** One entry under a config's `stores`. It tells the core what the store can do, and keeps its type to itself. */
export interface StoreEntry {
  name: string;
  title: string;
  traits: Traits;
  /** Equal for two entries that reach the same secrets. */
  backend: string;
  /** Equal for two entries with the same options. */
  settings: string;
  takesToken: boolean;
  /** The references to tokens among its options. */
  tokens: { option: string; reference: string }[];
  /** The changes to this store that a request to a webhook of this type reports. */
  eventsIn(webhook: string, json: unknown): SecretEvent[];
  open(context: StoreContext): Promise<Store>;
}

/** Takes options that `storeOptions` has accepted. Relative paths start at `folder`. */
export function storeEntry(name: string, given: Record<string, unknown>, folder: string): StoreEntry {
  const kind = STORE_KINDS.find(({ options }) => options.shape.type.value === given.type) as StoreKind;
  const { title, events, pathOptions = [] } = kind;
  const isGiven = (option: string) => given[option] !== undefined;
  const options = { ...given };
  for (const option of pathOptions.filter(isGiven)) options[option] = resolve(folder, String(given[option]));
  return {
    name,
    title,
    traits: { ...kind.traits, ...kind.traitsWith?.(options) },
    backend: kind.backendId(options),
    settings: JSON.stringify(options),
    takesToken: kind.tokensIn !== undefined,
    tokens: kind.tokensIn?.(options) ?? [],
    eventsIn: (webhook, json) => (events?.webhook === webhook ? events.read(json, options) : []),
    open: async (context) => (await kind.load()).open(options, context),
  };
}
