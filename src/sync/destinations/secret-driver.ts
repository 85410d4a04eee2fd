import { isDeepStrictEqual } from "node:util";
import type { Canonical } from "../../canon/canonical.ts";
import { inChainOrder } from "../../canon/chain.ts";
import { type Destination, hasPart, isInPlace, type Slot } from "../../config/sync.ts";
import { includesAlias } from "../../formats/format.ts";
import { type Content, fieldsOf } from "../../model/fields.ts";
import type { Present } from "../../stores/store.ts";
import type { Write } from "../decide/decision.ts";
import type { InPlace } from "../in-place/delivery.ts";
import {
  contentOf,
  type DestinationDriver,
  type DestinationState,
  type Payload,
  type StoredValue,
  storedOf,
} from "./driver.ts";
import { isAdoptable } from "./equivalence.ts";
import { lostFields, withFields, withFieldsFrom } from "./lost-fields.ts";
import {
  hasNewPassword,
  isPasswordShared,
  lostPasswordFields,
  passwordFieldsOf,
  twinPasswordFieldsOf,
} from "./own-passwords.ts";
import { fillSlots, readSlot, renderOptionsOf } from "./slots.ts";
import { inspectSlots } from "./stored-value.ts";

/** For a store that gives back the very bytes that it was given. */
export const secretDriver: DestinationDriver = {
  inspect: inspectSlots,

  prepare(state, wanted, storedValues) {
    const { slots } = state.destination;
    const values = slots.map((slot) => renderSlot(slot, wanted, state, storedValues));
    return {
      ...payloadOf(values, wanted, state),
      isEquivalentTo: (stored) =>
        slots.every((slot, index) => mayStay(slot, values[index] as Buffer, stored, wanted, state)),
    };
  },
};

/** The payload that brings back the bytes of the accepted version, which contains `stored`. With none yet, the current. */
export function prepareRestore(state: InPlace, wanted: Canonical, stored: StoredValue[], isUndo = false): Payload {
  const { destination } = state;
  const accepted = state.mark.accepted ?? state.snapshot;
  // An accepted value may lack the field of an empty chain.
  const slots = destination.slots.filter((slot) => readSlot(accepted.content, slot));
  // Another key of the secret may need the new password, so the accepted key is locked with that.
  const isLockedAnew = (slot: Slot) => slot.passwordProtects && hasNewPassword(state) && isPasswordShared(state);
  const values = slots.map((slot) =>
    isLockedAnew(slot) ? renderSlot(slot, wanted, state, stored) : (readSlot(accepted.content, slot) as Buffer),
  );
  const others = isUndo && destination.sharesSecret ? withLostFields(state, accepted) : undefined;
  const payload = payloadOf(values, wanted, { ...state, destination: { ...destination, slots } }, others);
  return {
    ...payload,
    toRequest() {
      const request = payload.toRequest();
      const whole = (state.mark.agreed ?? accepted).content;
      return {
        ...request,
        content: spelledAsAccepted(request.content, whole),
        isBinary: accepted.isBinary,
      };
    },
  };
}

/** An undo brings back the password of the accepted key, and the fields that the job's write replaced along with ours. */
function withLostFields(state: DestinationState, accepted: Present): Content {
  const { mark, destination } = state;
  const lost = lostFields((mark?.lastWhole ?? accepted).content, contentOf(state), destination);
  const content = withFields(
    withOtherFields(state) ?? accepted.content,
    lost.filter(({ isOverwritten }) => isOverwritten),
  );
  const passwordFields = [...passwordFieldsOf(state), ...twinPasswordFieldsOf(state)];
  return isPasswordShared(state) ? content : withFieldsFrom(accepted.content, passwordFields, content);
}

/** Adds the fields of another destination's write to a value of the same secret. */
export function withSlotsOf({ destination, request }: Write, content: Content, accepted: Present): Content {
  const slots = destination.slots.filter((slot) => readSlot(request.content, slot));
  const values = slots.map((slot) => readSlot(request.content, slot) as Buffer);
  return spelledAsAccepted(fillSlots({ ...destination, slots }, values, content, request.content), accepted.content);
}

/** Takes one value for each of the destination's slots. */
function payloadOf(values: Buffer[], wanted: Canonical, state: DestinationState, others?: Content): Payload {
  const { sync, destination, snapshot } = state;
  const { slots, secret, sharesSecret, access } = destination;
  return {
    isStoredIn: (content) =>
      slots.every((slot, index) => readSlot(content, slot)?.equals(values[index] as Buffer)) &&
      !lostPasswordFields(content, state).length,
    isEquivalentTo: () => false,
    toRequest: () => ({
      content: fillSlots(destination, values, others ?? withOtherFields(state), state.mark?.accepted?.content),
      base: snapshot,
      shared: sharesSecret || isInPlace(sync, secret),
      contentType: contentTypeOf(destination),
      isBinary: slots.some(({ isStoredAsBytes }) => isStoredAsBytes),
      expires: wanted.kind === "certificate" && hasPart(destination, "leaf") ? wanted.leaf.notAfter : undefined,
      access,
    }),
  };
}

/** The value whose other fields a write keeps. A job's error page has none, so the accepted ones come back. */
function withOtherFields(state: DestinationState): Content | undefined {
  const current = contentOf(state);
  const { accepted, agreed, lastWhole } = state.mark ?? {};
  if (!accepted || !current) return current;
  const content = fieldsOf(current)?.size ? current : (lastWhole ?? agreed ?? accepted).content;
  return withFieldsFrom(accepted.content, lostPasswordFields(content, state), content);
}

function renderSlot(slot: Slot, wanted: Canonical, state: DestinationState, stored?: StoredValue[]): Buffer {
  // Readers often append the CAs beside a leaf to it, and then need them in the order of a chain.
  const isChain = wanted.kind === "bundle" && state.isBesideLeaf && slot.format.container === "pem";
  const ordered = isChain ? { ...wanted, certificates: inChainOrder(wanted.certificates) } : wanted;
  const bytes = slot.format.render(ordered, renderOptionsOf(slot, state, stored));
  if (slot.isBase64) return Buffer.from(bytes.toString("base64"));
  const lineEnd = lineEndOfOneLine(slot, state);
  return lineEnd ? Buffer.from(`${bytes}`.replaceAll("\n", lineEnd).trimEnd()) : bytes;
}

/** A reader of environment variables may need PEM on one line. An adopted value stays so for as long as its job writes it so. */
function lineEndOfOneLine(slot: Slot, state: DestinationState): string | undefined {
  const accepted = state.mark?.accepted;
  if (!state.destination.adopt || !accepted || slot.format.container !== "pem") return undefined;
  const [before, now] = [accepted.content, contentOf(state)].map(
    (content) => /^-----BEGIN [A-Z ]+-----(\\n| )[^\n]*\n?$/.exec(`${readSlot(content, slot) ?? ""}`)?.[1],
  );
  return before === now ? now : undefined;
}

/** Where no other field has changed either, the accepted JSON comes back whole, with its own spacing and order. */
export function spelledAsAccepted(restored: Content, accepted: Content): Content {
  const [ours, theirs] = [fieldsOf(restored), fieldsOf(accepted)];
  if (!ours?.size || !theirs || !Buffer.isBuffer(restored) || !Buffer.isBuffer(accepted)) return restored;
  return isDeepStrictEqual(parseJson(restored), parseJson(accepted)) ? accepted : restored;
}

/** Numbers are kept as their text, since two long ones can round to the same double. */
function parseJson(bytes: Buffer): unknown {
  const text = new TextDecoder().decode(bytes);
  return JSON.parse(
    text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) => (token[0] === '"' ? token : `["${token}",0]`)),
  );
}

function mayStay(slot: Slot, ours: Buffer, stored: StoredValue[], wanted: Canonical, state: DestinationState): boolean {
  const { adopt, includeRoot } = state.destination;
  const bytes = readSlot(contentOf({ ...state, snapshot: storedOf(state) }), slot);
  if (!bytes) return false;
  if (bytes.equals(ours)) return true;
  // The order of a plain bundle is no reason for a write.
  if (state.isBesideLeaf && bytes.equals(renderSlot(slot, wanted, { ...state, isBesideLeaf: false }))) return true;
  const value = stored.find((candidate) => candidate.slot === slot);
  // A store that takes no empty value can contain a blank in place of an empty chain.
  if (!value) return ours.length === 0;
  if (!isAdoptable(value, wanted, includeRoot)) return false;
  if (adopt) return hasAlias(value, state.destination.alias ?? state.newAlias) && hasKeyOrder(value, state.destination);
  // Each signature of one request gives other bytes, so a canonical copy under an earlier signature stays.
  const [request] = value.material.requests;
  return (
    wanted.kind === "csr" && request !== undefined && renderSlot(slot, { ...wanted, request }, state).equals(bytes)
  );
}

/** Whoever sets `alias` has a reader that asks for the key by it. */
function hasAlias({ slot, keystore }: StoredValue, alias?: string): boolean {
  if (alias === undefined || !slot.format.options.includes("alias")) return true;
  return includesAlias(keystore?.keyAliases ?? [], alias);
}

const hasKeyOrder = ({ slot, isKeyFirst }: StoredValue, { keyFirst }: Destination): boolean =>
  !keyFirst || !slot.format.options.includes("keyFirst") || Boolean(isKeyFirst);

function contentTypeOf({ slots }: Destination): string {
  const [{ field, format, isBase64 }] = slots as [Slot];
  if (field !== undefined) return "application/json";
  return isBase64 && !format.isBinary ? "text/plain" : format.contentType;
}
