// What a job's write in place has taken out of a secret that has several fields.
import { label } from "../../config/references.ts";
import { isFault } from "../../model/fault.ts";
import { listed, shownName } from "../../model/text.ts";
import { contentOf, type DestinationInput } from "../destinations/driver.ts";
import { lostFields } from "../destinations/lost-fields.ts";
import { lostPasswordFields, passwordFieldsOf } from "../destinations/own-passwords.ts";
import { readSlot } from "../destinations/slots.ts";
import { isAcceptedCurrent, replacementOf } from "../in-place/delivery.ts";
import type { Warning } from "../result.ts";

export const fieldWarnings = (input: DestinationInput): Warning[] => [...fieldsDropped(input), ...fieldsPutBack(input)];

/** A job that renews by replacing the whole secret takes other programs' fields with it. That may also be meant. */
function fieldsDropped({ destination, state }: DestinationInput): Warning[] {
  if (isFault(state) || !state.mark?.accepted || !destination.sharesSecret || isAcceptedCurrent(state)) return [];
  const { version, content } = state.mark.lastWhole ?? state.mark.agreed ?? state.mark.accepted;
  const restored = passwordFieldsOf(state);
  const dropped = lostFields(content, contentOf(state), destination)
    .filter(({ name, field }) => !restored.includes(name) && !field.bytes.includes("-----BEGIN"))
    .map(({ name }) => shownName(name));
  if (!dropped.length) return [];
  const secret = label(destination.secret);
  const message = `the job's write to ${secret} lacks ${listed(dropped)}. Version ${version} has that, if it is still needed.`;
  return [{ code: "fields_dropped", message, secrets: [secret], isAboutOneWrite: true }];
}

/** The config says which fields the secret has, and whether its key has a password. A job may have meant to change that. */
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
  return warnings;
}
