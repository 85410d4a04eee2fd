import type { Canonical } from "../../canon/canonical.ts";
import type { Destination, Slot, Sync } from "../../config/sync.ts";
import type { KeystoreFacts } from "../../inspect/keystore.ts";
import type { ValueFacts } from "../../inspect/value.ts";
import type { Fault } from "../../model/fault.ts";
import type { Content } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import type { Absent, AcceptedMark, Present, WriteRequest } from "../../stores/store.ts";
import type { Note } from "../in-place/note.ts";

/** A destination as it was read. */
export interface DestinationState {
  sync: Sync;
  destination: Destination;
  snapshot: Present | Absent;
  /** The destination's own password. */
  password?: string;
  /** In place: the alias that a job has just named for the key, in a field beside its keystore. */
  newAlias?: string;
  /** The destination is a field of CAs beside a leaf. */
  isBesideLeaf?: boolean;
  /** In place: the destinations of all the syncs that keep fields of the secret. */
  sharers?: Destination[];
  /** Another sync keeps a key in the same secret, under the same password. */
  sharesPassword?: boolean;
  /** Present exactly where the secret exists and is kept in place. */
  mark?: Mark;
}

/** What certcanon last accepted in a secret in place, and what it noted then. */
export interface Mark {
  /** The mark as its store gave it; undefined while there is none. */
  record?: AcceptedMark;
  /** Names this sync's own mark, where other syncs keep other fields of the secret. */
  part?: string;
  note: Note;
  accepted?: Present;
  /** Where this sync has only a part: the version that all the secret's syncs last agreed on. */
  agreed?: Present;
  /** Where a job has replaced the secret whole: the last version before that, which has the newest of the other fields. */
  lastWhole?: Present;
  /** When the current version was written, if that is not the accepted one. */
  deliveredAt?: number;
  /** The replaced delivery that is due to be judged again. */
  delivery?: Present;
  /** A delivery that a write of ours replaced, and that has yet to be judged. */
  hidden?: Present;
  /** `delivery` is such a one, and is the source although the current version is not the accepted one. */
  isDeliveryHidden?: boolean;
  /** The current version is a write of ours, which landed after another process had accepted something else. */
  isCurrentOutdated?: boolean;
}

export type Hold = { state: "none" } | { state: "held"; ids: string[] } | { state: "unknown"; fault: Fault };

export interface DestinationInput {
  destination: Destination;
  state: DestinationState | Fault;
  /** Read only before a write, and only of a destination that exists. */
  hold?: Hold;
}

/** What one slot of a destination contains. */
export interface StoredValue extends ValueFacts {
  slot: Slot;
  leaf?: Certificate;
  /** The value is the sync's source too. */
  isInPlace: boolean;
  /** A password protects it, and none would protect the new value. */
  losesPassword?: boolean;
  /** Other writers' fields in the same secret that contain only CAs. */
  caFields?: CaField[];
  /** The same of the current version. In place, they are the job's, beside a value that is the accepted one. */
  currentCaFields?: CaField[];
  /** In place: the keystore of the version that the new material is taken from. */
  deliveredKeystore?: KeystoreFacts;
  /** Completes "it contains …" when the value is not ours to replace. */
  foreign?: string;
  /** In place: it is an earlier version, and both the config and the job have moved to another layout since. */
  hasOldLayout?: boolean;
  /** Of a foreign value: the settings that would keep its secret's layout, if any would. */
  fitting?: string;
  /** Another writer's field with the other half of this value's pair, and the public keys that it has. */
  partner?: { field: string; keys: string[] };
  /** Where the store does not give the chain back: the start of each issuer's hash, as recorded at the import. */
  recordedChain?: string[];
  /** It is protected by the destination's password, or the destination sets none for it. */
  opensAsConfigured: boolean;
  /** A certificate service has it, and may have added CAs of its own to the chain. */
  isImported?: boolean;
}

export interface CaField {
  field: string;
  certificates: Certificate[];
  /** Another sync keeps it in place. */
  isKept: boolean;
}

export interface InspectOptions {
  /** The current version, where an earlier one is inspected. */
  current?: Present | Absent;
  /** The sync's passwords, which are tried after the destination's own. */
  passwords: string[];
  /** The sync publishes a CA's own certificate, so a value of CAs alone starts with its leaf. */
  leafIsCa: boolean;
  now: number;
}

/** What a destination is to contain. */
export interface Payload {
  /** Whether a secret with this content needs no write. It also confirms a write whose reply was lost. */
  isStoredIn(content: Content | undefined): boolean;
  /** Whether the stored value may stay, although its bytes are not the ones that we would write. */
  isEquivalentTo(stored: StoredValue[]): boolean;
  toRequest(): WriteRequest;
}

/** All that a run knows of how a destination keeps its material. A driver does no I/O. */
export interface DestinationDriver {
  /** One entry for each slot that is not empty. */
  inspect(state: DestinationState, options: InspectOptions): Promise<StoredValue[]>;
  /** Throws a `Refusal` when the material cannot be put in the destination's form. */
  prepare(state: DestinationState, wanted: Canonical, stored?: StoredValue[]): Payload;
}

export const contentOf = ({ snapshot }: DestinationState): Content | undefined =>
  snapshot.state === "present" ? snapshot.content : undefined;

/** What new material is compared with. In place, that is the accepted version rather than the job's delivery. */
export const storedOf = ({ snapshot, mark }: DestinationState): Present | Absent => mark?.accepted ?? snapshot;
