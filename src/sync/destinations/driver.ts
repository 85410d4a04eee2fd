import type { Canonical } from "../../canon/canonical.ts";
import type { Destination, Slot, Sync } from "../../config/sync.ts";
import type { ValueFacts } from "../../inspect/value.ts";
import type { Content } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import type { Absent, Present, WriteRequest } from "../../stores/store.ts";

/** A destination as it was read. */
export interface DestinationState {
  sync: Sync;
  destination: Destination;
  snapshot: Present | Absent;
  /** The destination's own password. */
  password?: string;
  /** In place, the pinned version once the secret holds other material than the pin names. */
  outdatedPin?: Present;
}

/** What one slot of a destination holds now. */
export interface StoredValue extends ValueFacts {
  slot: Slot;
  leaf?: Certificate;
  /** The value is the sync's source too. */
  isInPlace: boolean;
  /** Completes "it holds …" when the value is not ours to replace. */
  foreign?: string;
  /** Of a foreign value: the settings that would keep its secret's layout, if any would. */
  fitting?: string;
  /** Another writer's field with the other half of this value's pair, and the public keys that it has. */
  partner?: { field: string; keys: string[] };
  /** Where the store does not give the chain back: the start of each issuer's hash, as recorded at the import. */
  recordedChain?: string[];
  /** It is protected by the destination's password, or the destination sets none for it. */
  opensAsConfigured: boolean;
}

export interface InspectOptions {
  /** The sync's passwords, which are tried after the destination's own. */
  passwords: string[];
  /** The sync publishes a CA's own certificate, so a value of CAs alone starts with its leaf. */
  leafIsCa: boolean;
  now: number;
}

/** What a destination is to hold. */
export interface Payload {
  /** Whether a secret with this content needs no write. It also confirms a write whose reply was lost. */
  isHeldIn(content: Content | undefined): boolean;
  /** Whether the stored value may stay, although its bytes are not the ones that we would write. */
  isEquivalentTo(stored: StoredValue[]): boolean;
  toRequest(): WriteRequest;
}

/** All that a run knows of how a destination keeps its material. A driver does no I/O. */
export interface DestinationDriver {
  /** One entry for each slot that is not empty. */
  inspect(state: DestinationState, options: InspectOptions): Promise<StoredValue[]>;
  /** Throws a `Refusal` when the material cannot be put in the destination's form. */
  prepare(state: DestinationState, wanted: Canonical): Payload;
  /** The payload that brings back a pinned version's bytes; undefined when that version lacks one of the slots. */
  prepareRestore?(state: DestinationState, wanted: Canonical, pinned: Present): Payload | undefined;
}

export const contentOf = ({ snapshot }: DestinationState): Content | undefined =>
  snapshot.state === "present" ? snapshot.content : undefined;
