import type { Destination } from "../../config/sync.ts";
import { type Content, entriesOf } from "../../model/fields.ts";

/** Why the store cannot take this name, if it cannot. */
export function whyUnnameable({ secret, slots }: Destination): string | undefined {
  const { name, fieldName } = secret.store.traits;
  if (!name.pattern.test(secret.name)) return `the store cannot take this name. Use ${name.rule}.`;
  if (fieldName && slots.some(({ field }) => field && !fieldName.pattern.test(field))) {
    return `${fieldName.rule}. Rename the field.`;
  }
  return undefined;
}

/** Why the store cannot take this value, if it cannot. */
export function whyUnstorable({ secret }: Destination, content: Content): string | undefined {
  const { maxBytes, storesBinary, valueType } = secret.store.traits;
  const size = entriesOf(content).reduce((sum, [, bytes]) => sum + bytes.length, 0);
  if (size > maxBytes) {
    return `the value has ${size} bytes and the store takes ${maxBytes}. Split it, or use another store.`;
  }
  if (size === 0 && !storesBinary && valueType === "bytes") {
    return "the chain is empty, and the store takes no empty value. Use format json or fullchain.";
  }
  return undefined;
}
