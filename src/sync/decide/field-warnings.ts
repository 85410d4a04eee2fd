// What a job's write in place has taken out of a secret that has several fields.
import { label } from "../../config/references.ts";
import type { Slot } from "../../config/sync.ts";
import { binaryFormOf } from "../../decode/magic.ts";
import { isFault } from "../../model/fault.ts";
import { PASSWORD_NAME } from "../../model/field-names.ts";
import { listed, shownName } from "../../model/text.ts";
import { contentOf, type DestinationInput } from "../destinations/driver.ts";
import { type LostField, lostFields } from "../destinations/lost-fields.ts";
import { lostPasswordFields, passwordFieldsOf } from "../destinations/own-passwords.ts";
import { readSlot } from "../destinations/slots.ts";
import { isAcceptedCurrent, replacementOf } from "../in-place/delivery.ts";
import type { Warning } from "../result.ts";

export const fieldWarnings = (input: DestinationInput): Warning[] => [...fieldsDropped(input), ...fieldsPutBack(input)];

/** A job that renews by replacing the whole secret takes other programs' fields with it. That may also be meant. */
function fieldsDropped({ destination, state }: DestinationInput): Warning[] {
  if (isFault(state) || !state.mark?.accepted || !destination.sharesSecret || state.mark.accepted === state.snapshot)
    return [];
  const { version, content } = state.mark.lastWhole ?? state.mark.agreed ?? state.mark.accepted;
  const kept = (state.sharers ?? []).flatMap(({ slots }) => slots.flatMap(({ field }) => field ?? []));
  const restored = [...passwordFieldsOf(state), ...kept];
  const dropped = lostFields(content, contentOf(state), destination)
    // Whoever removes some fields, and leaves ours and others as they were, does so on purpose.
    .filter((lost) => lost.isOverwritten || !isAcceptedCurrent(state) || isBlankedCredential(lost))
    .filter(({ name }) => !restored.includes(name))
    .map(({ name, isBlanked }) => (isBlanked ? `the value of ${shownName(name)}` : shownName(name)));
  if (!dropped.length) return [];
  const secret = label(destination.secret);
  const message = `the job's write to ${secret} lacks ${listed(dropped)}. Version ${version} has that, if it is still needed.`;
  return [{ code: "fields_dropped", message, secrets: [secret], isAboutOneWrite: true }];
}

/** A script whose variable is unset stores an empty value. */
const isBlankedCredential = ({ name, field, isBlanked }: LostField): boolean =>
  Boolean(isBlanked) &&
  (field.bytes.includes("-----BEGIN") || PASSWORD_NAME.test(name) || /key|token|secret/i.test(name));

/** The config says which fields the secret has, their formats, and whether its key has a password. A job may have meant to change that. */
function fieldsPutBack({ destination, state }: DestinationInput): Warning[] {
  if (isFault(state) || !state.mark?.accepted || isAcceptedCurrent(state) || replacementOf(state)) return [];
  const { accepted } = state.mark;
  const content = contentOf(state);
  const secret = label(destination.secret);
  const warnings: Warning[] = [];
  const lostSlots = destination.slots.filter((slot) => readSlot(accepted.content, slot) && !readSlot(content, slot));
  const lost = [...lostSlots.flatMap(({ field }) => field ?? []), ...lostPasswordFields(content, state)];
  if (lost.length) {
    const message = `the job's write to ${secret} lacks ${listed(lost.map(shownName))}, which its sync puts back. If that is to go, take it out of the config.`;
    warnings.push({ code: "fields_dropped", message, secrets: [secret], isAboutOneWrite: true });
  }
  const isPlain = (bytes?: Buffer) => bytes?.includes("PRIVATE KEY-----") && !bytes.includes("ENCRYPTED");
  const keys = destination.slots.filter(({ passwordProtects }) => passwordProtects === "key" && state.password);
  if (keys.some((slot) => isPlain(readSlot(content, slot)))) {
    const message = `the job stored the key in ${secret} without a password, and its sync encrypts it again. If it is to be plain, remove \`password\` from the destination.`;
    warnings.push({ code: "would_lose_password", message, secrets: [secret], isAboutOneWrite: true });
  }
  const swapped = destination.slots.find((slot) => isOtherKeystore(readSlot(content, slot), slot));
  if (swapped) {
    const [ours, theirs] = swapped.format.container === "jks" ? ["JKS", "PKCS#12"] : ["PKCS#12", "JKS"];
    const message = `the job stored ${theirs} in ${secret}, and its sync turns that into ${ours} again. If it is to be ${theirs}, change the format in the config.`;
    warnings.push({ code: "foreign_content", message, secrets: [secret], isAboutOneWrite: true });
  }
  return warnings;
}

function isOtherKeystore(value: Buffer | undefined, { format: { container }, isBase64 }: Slot): boolean {
  if (!value) return false;
  const form = binaryFormOf(isBase64 ? Buffer.from(`${value}`, "base64") : value);
  return (container === "jks" && form === "der") || (container === "pkcs12" && form === "jks");
}
