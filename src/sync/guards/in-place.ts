import type { Canonical } from "../../canon/canonical.ts";
import { label } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import { fieldsOf, JSON_KEYS } from "../../model/fields.ts";
import type { Certificate, Material } from "../../model/material.ts";
import { findField } from "../../model/pointer.ts";
import { isoTime, listed, shownName, withoutFinalNewline } from "../../model/text.ts";
import { contentOf, type DestinationState, type StoredValue } from "../destinations/driver.ts";
import { ownPasswordField, twinPasswordFieldsOf } from "../destinations/own-passwords.ts";
import { extrasIn, hasMaterial } from "./extras.ts";
import { placeOf, type Violation } from "./guard.ts";

interface Repair {
  now: number;
  /** The accepted version's values, if there is one. */
  accepted?: StoredValue[];
}

/**
 * Why a secret in place must be left as its job wrote it: rewriting or undoing that would destroy what is not ours.
 * A wrong delivery by itself, such as another site's set or an error page, is no reason.
 */
export function whyRepairWouldDrop(
  delivered: StoredValue[],
  wanted: { material: Material; canonical: Canonical } | undefined,
  destination: Destination,
  { now, accepted = [] }: Repair,
): Violation | undefined {
  const chosen = wanted?.canonical.kind === "certificate" ? wanted.canonical.leaf : undefined;
  const known = [...delivered, ...accepted];
  const leaves = [chosen ?? [], ...known.map(({ leaf }) => leaf ?? [])].flat();
  const cas = [wanted?.material, ...accepted.map(({ material }) => material)].flatMap((one) => one?.certificates ?? []);
  for (const value of delivered) {
    const hasChosen = value.material.certificates.some(({ sha256 }) => sha256 === chosen?.sha256);
    const leaf = hasChosen || !value.leaf ? (chosen ?? value.leaf) : value.leaf;
    const extras = [...otherJsonKeys(value), ...extrasIn(value, { leaf, leaves, cas, source: wanted?.material, now })];
    if (wanted && value.hasKey && !destination.slots.some(({ format }) => format.parts.key))
      extras.push("a private key");
    if (chosen && hasStrayKey(value, delivered, accepted, chosen)) extras.push("a new key of no certificate there");
    if (!extras.length) continue;
    const orShare = otherJsonKeys(value).length ? ", or name this sync's keys in `fields`" : "";
    const message = `${placeOf(destination, value)} also contains ${listed(extras)}, which a repair in place would drop. So it stays as the job wrote it. Move that elsewhere${orShare}.`;
    return { code: "would_lose_material", message };
  }
  return undefined;
}

/** Several fields may each have the leaf's key. Where one gets an unrelated key, another program may need that. */
function hasStrayKey(value: StoredValue, delivered: StoredValue[], accepted: StoredValue[], leaf: Certificate) {
  const keysIn = (values: StoredValue[]) => values.flatMap(({ material }) => material.keys);
  const certificates = delivered.flatMap(({ material }) => material.certificates);
  const known = [leaf, ...certificates, ...keysIn(accepted)].map(({ spkiSha256 }) => spkiSha256);
  const { keys } = value.material;
  const hasOwnKey = keysIn(delivered).some(({ spkiSha256 }) => spkiSha256 === leaf.spkiSha256);
  return hasOwnKey && keys.length > 0 && keys.every(({ spkiSha256 }) => !known.includes(spkiSha256));
}

/**
 * Several fields may each have the leaf, and the best of them is chosen. Where a job has just replaced it in one field,
 * and the accepted leaf in another wins, a repair would throw that delivery away without a word.
 */
export function whyDeliveryIsPassedOver(
  delivered: StoredValue[],
  { material, canonical }: { material: Material; canonical: Canonical },
  accepted: StoredValue[],
  now: number,
): Violation | undefined {
  const isAccepted = ({ sha256 }: Certificate) => accepted.some(({ leaf }) => leaf?.sha256 === sha256);
  if (canonical.kind !== "certificate" || !isAccepted(canonical.leaf)) return undefined;
  const leaf = delivered.map((value) => value.leaf).find((one) => one && !isAccepted(one));
  if (!leaf) return undefined;
  const refusal = (code: Violation["code"], why: string) => ({ code, message: `the job's "${leaf.subject}" ${why}.` });
  if (material.keys.length && !material.keys.some(({ spkiSha256 }) => spkiSha256 === leaf.spkiSha256))
    return refusal("key_mismatch", "came without its private key. Deliver both");
  if (now < leaf.notBefore) return refusal("not_yet_valid", `is not valid before ${isoTime(leaf.notBefore)}`);
  if (now > leaf.notAfter) return refusal("expired", `expired at ${isoTime(leaf.notAfter)}. Deliver a renewed one`);
  if (leaf.isPrecertificate) return refusal("no_material", "is a precertificate. Deliver the final certificate");
  return refusal(
    "ambiguous_leaf",
    "is older than the certificate in another field. To use it, store it in every field",
  );
}

/** A keystore is written under one password, so it would no longer open with the other field's. */
export function whyPasswordsDiffer(state: DestinationState): Violation | undefined {
  const fields = fieldsOf(contentOf(state));
  const other = twinPasswordFieldsOf(state).find((field) => {
    const password = withoutFinalNewline(`${findField(fields, field) ?? ""}`);
    return password !== "" && password !== state.password;
  });
  if (other === undefined) return undefined;
  const own = ownPasswordField(state) ?? "";
  const message =
    `the fields "${shownName(own)}" and "${shownName(other)}" of ${label(state.destination.secret)} have different passwords, ` +
    "and a keystore is written with only the first. Have the job use one password for the keystore and its key.";
  return { code: "bad_password", message };
}

/** JSON with neither material nor any of our keys, such as an API's error, is only a failed delivery. */
function otherJsonKeys(value: StoredValue): string[] {
  const others = value.jsonKeys.filter((key) => !JSON_KEYS.includes(key));
  const isFailedDelivery =
    value.layout.container === "json" && !hasMaterial(value) && others.length === value.jsonKeys.length;
  return others.length && !isFailedDelivery ? [`other keys (${listed(others.map(shownName))})`] : [];
}
