import { parseFields } from "../../model/fields.ts";
import type { Absent, Present, Snapshot } from "../store.ts";
import { looseJson, type Reply } from "../transport/http.ts";
import { notKv2 } from "./api.ts";

export const HOLD = "certcanon-hold";
const DELETED = "has a deleted or destroyed current version; undelete it, write a new one, or delete its metadata";

export type CustomMetadata = Record<string, string>;

/** What a read shows about its version, even of one that is deleted. */
export interface Metadata {
  version: number;
  created_time: string;
  deletion_time: string;
  destroyed: boolean;
  /** Of the secret, not of the version. */
  custom_metadata?: CustomMetadata | null;
}

export interface VaultPresent extends Present {
  customMetadata: CustomMetadata;
}

export interface VaultAbsent extends Absent {
  /** The version that `delete_version_after` ended, which a write must name. */
  expiredVersion?: number;
}

/** Walks the JSON as text, since parsing it would round long numbers in keys that are not ours. */
export const member = (json: string | undefined, key: string) => parseFields(json ?? "")?.get(key)?.json;

/**
 * `delete_version_after` adds whole seconds to the time of the write, so the two times share their nanoseconds.
 * A delete that someone asks for takes the time of that request.
 */
function hasExpired({ created_time = "", deletion_time = "", destroyed }: Metadata): boolean {
  const fraction = (time: string) => /\.\d+/.exec(time)?.[0];
  return !destroyed && deletion_time > created_time && fraction(deletion_time) === fraction(created_time);
}

/** The metadata is undefined where there is no such version. */
export function parseRead(reply: Reply): { snapshot: Snapshot | VaultPresent | VaultAbsent; metadata?: Metadata } {
  const data = member(reply.text, "data");
  const metadata = looseJson<Metadata>(member(data, "metadata") ?? "") as Metadata;
  const { version } = metadata;
  if (!version) {
    if (reply.status !== 404) throw notKv2();
    return { snapshot: { state: "absent" } };
  }
  if (reply.status !== 404) {
    const content = parseFields(member(data, "data") ?? "") ?? new Map();
    const writtenAt = Date.parse(metadata.created_time);
    const customMetadata = metadata.custom_metadata ?? {};
    const facts = { writtenAt, customMetadata, hasHold: HOLD in customMetadata || undefined };
    return { metadata, snapshot: { state: "present", version: `${version}`, content, ...facts } };
  }
  if (hasExpired(metadata))
    return { metadata, snapshot: { state: "absent", isDeleted: true, expiredVersion: version } };
  return { metadata, snapshot: { state: "blocked", reason: DELETED, isDeleted: true } };
}
