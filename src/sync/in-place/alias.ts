// A keystore keeps its stored alias, since readers ask for the key by it. But they may take that alias from a field
// beside the keystore, such as `key_alias`, or from settings there. When a job changes that, the keystore has to follow.
import { ALIAS, includesAlias } from "../../formats/format.ts";
import { isAliasField } from "../../model/field-names.ts";
import { counterpartOf, settingsIn } from "../../model/settings.ts";
import type { Present } from "../../stores/store.ts";
import type { DestinationState, StoredValue } from "../destinations/driver.ts";
import { isMarkable } from "./delivery.ts";
import { valuesByPointer } from "./other-fields.ts";

export async function findNewAlias(
  state: DestinationState,
  valuesIn: (version: Present) => Promise<StoredValue[]>,
): Promise<string | undefined> {
  const { slots, alias, sharesSecret } = state.destination;
  const accepted = state.mark?.accepted;
  const hasAlias = sharesSecret && slots.some(({ format }) => format.options.includes("alias"));
  if (!isMarkable(state) || !accepted || accepted === state.snapshot || !hasAlias || alias) return undefined;

  const aliasesIn = async (version: Present) =>
    (await valuesIn(version)).flatMap(({ keystore }) => keystore?.keyAliases ?? []);
  const [stored, delivered] = [await aliasesIn(accepted), await aliasesIn(state.snapshot)];
  const before = valuesByPointer(accepted.content);
  for (const [pointer, bytes] of valuesByPointer(state.snapshot.content)) {
    const settings = settingsIn(`${bytes}`, isAliasField);
    const earlierSettings = settingsIn(`${before.get(pointer) ?? ""}`, isAliasField);
    for (const setting of settings) {
      const { key = pointer, value } = setting;
      if (includesAlias(stored, value) || !ALIAS.pattern.test(value)) continue;
      const wasStored = includesAlias(stored, counterpartOf(setting, settings, earlierSettings)?.value ?? "");
      const isDelivered = includesAlias(delivered, value);
      // Under another name, it could be a setting that merely had the same value, such as the service's name.
      if (isAliasField(key) ? wasStored || isDelivered : wasStored && isDelivered) return value;
    }
  }
  return undefined;
}
