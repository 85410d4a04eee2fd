// Where a destination's values lie within its secret, and how each is rendered.

import type { Destination, Slot } from "../../config/sync.ts";
import { ALIAS, type RenderOptions } from "../../formats/format.ts";
import type { KeystoreFacts } from "../../inspect/keystore.ts";
import { type Content, type Field, type Fields, fieldsOf, JSON_KEYS, stringifyFields } from "../../model/fields.ts";
import { groupBy } from "../../model/group.ts";
import type { Certificate } from "../../model/material.ts";
import { asPemArray, joinedElements } from "../../model/pem-arrays.ts";
import { fieldAt, pathOf, withField } from "../../model/pointer.ts";
import type { DestinationState, StoredValue } from "./driver.ts";

/** What a secret contains in one slot. A map that is taken whole reads as format `json` would write it. */
export function readSlot(content: Content | undefined, slot: Slot): Buffer | undefined {
  if (slot.field !== undefined) {
    const field = fieldAt(fieldsOf(content), slot.field);
    return field && (arrayTextOf(field, slot) ?? field.bytes);
  }
  if (!content || Buffer.isBuffer(content)) return content;
  const ordered = [...content].sort(([a], [b]) => JSON_KEYS.indexOf(a) - JSON_KEYS.indexOf(b));
  return Buffer.from(stringifyFields(new Map(ordered.map(([key, { bytes }]) => [key, { bytes }]))));
}

/** The text of a slot for certificates in PEM, if the secret has an array of them there. */
function arrayTextOf(field: Field | undefined, { format, isBase64 }: Slot): Buffer | undefined {
  return field && format.container === "pem" && !format.parts.key && !isBase64 ? joinedElements(field) : undefined;
}

/** The secret's next content, given one value for each of the destination's slots. An array in `layout` stays one. */
export function fillSlots(destination: Destination, values: Buffer[], stored?: Content, layout = stored): Content {
  const { secret, slots, sharesSecret } = destination;
  const isMap = secret.store.traits.valueType !== "bytes";
  let fields: Fields = new Map(sharesSecret ? fieldsOf(stored) : undefined);
  for (const [index, slot] of slots.entries()) {
    const { field } = slot;
    const bytes = values[index] as Buffer;
    if (field === undefined) return isMap ? (fieldsOf(bytes) as Fields) : bytes;
    const value = arrayTextOf(fieldAt(fieldsOf(layout), field), slot) ? asPemArray(bytes) : { bytes };
    // Where something stands in a pointer's way, the write is refused as foreign. If it is forced, that goes.
    fields =
      withField(fields, field, value) ?? (withField(withoutKey(fields, pathOf(field)[0]), field, value) as Fields);
  }
  return isMap ? fields : Buffer.from(stringifyFields(fields));
}

/** How a slot is rendered. A keystore keeps the stored aliases that the config does not name. */
export function renderOptionsOf(slot: Slot, state: DestinationState, stored: StoredValue[] = []): RenderOptions {
  const { includeRoot, keyEncoding, encryption, keyFirst, alias = state.newAlias } = state.destination;
  const protection = slot.passwordProtects === "key" ? { keyPassword: state.password } : { password: state.password };
  const { keystore, deliveredKeystore } = stored.find((value) => value.slot === slot) ?? {};
  const aliases = keystore && {
    alias: alias ?? keystore.keyAliases.find(isWritable),
    aliasesOf: aliasesIn(keystore, deliveredKeystore),
  };
  return { includeRoot, keyEncoding, encryption, alias, keyFirst, ...protection, ...aliases };
}

const isWritable = (alias: string): boolean => ALIAS.pattern.test(alias);

/**
 * An entry keeps its aliases. A successor with the same subject takes them over once that entry is gone. In place, any
 * other has those that its job gave it.
 */
function aliasesIn({ trusted, trustedAliases }: KeystoreFacts, delivered?: KeystoreFacts): RenderOptions["aliasesOf"] {
  const bySubject = groupBy(trusted, ({ subjectId }) => [subjectId]);
  const chosenFor = ({ sha256 }: Certificate) =>
    (trustedAliases.get(sha256) ?? []).filter((alias) => isWritable(alias) && alias !== sha256);

  return (certificate, bundle) => {
    const { sha256, subjectId } = certificate;
    let aliases = chosenFor(certificate);
    const before = bySubject.get(subjectId);
    if (before && !trustedAliases.has(sha256)) {
      const gone = before.filter((old) => !bundle.some((kept) => kept.sha256 === old.sha256));
      const added = bundle.filter((one) => one.subjectId === subjectId && !trustedAliases.has(one.sha256));
      if (added.at(-1) === certificate) aliases = gone.flatMap(chosenFor);
    }
    if (!aliases.length && delivered) {
      const staying = trusted.filter((old) => bundle.some((one) => one.subjectId === old.subjectId));
      const others = [...delivered.trustedAliases].flatMap(([hash, own]) => (hash === sha256 ? [] : own));
      const taken = new Set([...staying.flatMap(chosenFor), ...others].map((alias) => alias.toLowerCase()));
      const given = delivered.trustedAliases.get(sha256) ?? [];
      aliases = given.filter((alias) => isWritable(alias) && !taken.has(alias.toLowerCase()));
    }
    return aliases.length ? [...new Set(aliases)] : [sha256];
  };
}

const withoutKey = (fields: Fields, unwanted = ""): Fields => new Map([...fields].filter(([key]) => key !== unwanted));
