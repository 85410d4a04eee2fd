import type * as z from "zod";
import type { SecretEvent } from "./secret-event.ts";
import type { Traits } from "./traits.ts";

/** All that can be said of a kind of store offline. Every run loads it, so it must not import an SDK. */
export interface StoreDefinition<Schema extends z.ZodObject = z.ZodObject> {
  /** What messages call it. */
  title: string;
  /** Its entry under `stores`, with a literal `type`. */
  options: Schema;
  traits: Traits;
  /** The traits that some of its options change. */
  traitsWith?(options: z.infer<Schema>): Partial<Traits>;
  /** The options that are paths. They start at the config's folder. */
  pathOptions?: string[];
  /** The references to tokens among its options. */
  tokensIn?(options: z.infer<Schema>): { option: string; reference: string }[];
  /** Equal for two entries that reach the same secrets. */
  backendId(options: z.infer<Schema>): string;
  /** Where the service announces changes: the type of webhook that takes them, and those in a request's JSON. */
  events?: { webhook: string; read(json: unknown, options: z.infer<Schema>): SecretEvent[] };
}

export const defineStore = <Schema extends z.ZodObject>(definition: StoreDefinition<Schema>) => definition;
