import { canonicalize } from "../../canon/canonical.ts";
import { label } from "../../config/references.ts";
import type { Sync } from "../../config/sync.ts";
import { decode } from "../../decode/decode.ts";
import { Refusal } from "../../model/errors.ts";
import { type Fault, isFault, toFault } from "../../model/fault.ts";
import type { Certificate, Material, SourceFile } from "../../model/material.ts";
import { refuseDeniedKeys } from "../denied-keys.ts";
import type { Observation } from "../read/observe.ts";
import type { Wanted } from "./decision.ts";

export interface Decoded {
  material: Material;
  trust?: Certificate[];
  /** Decides between an RSA and an EC leaf in the sources. */
  storedKeyType?: string;
}

/** Decodes a sync's sources and its `trust`. In a rollback, `earlier` stands in for the sources' material. */
export async function decodeInputs(
  sync: Sync,
  { sources, passwords, unreadPasswords }: Observation,
  earlier?: Material,
): Promise<Decoded | Fault> {
  if (isFault(sources)) return sources;
  try {
    const material = earlier ?? (await decodeSources(sync, sources.files, passwords));
    const trust = sync.trust.length ? await decodeTrust(sync, sources.trust, passwords) : undefined;
    return { material, trust };
  } catch (error) {
    return withUnreadPasswords(toFault(error), unreadPasswords);
  }
}

/** Reduces a sync's material to what it means. */
export function findWanted(sync: Sync, decoded: Decoded | Fault, now: number): Wanted | Fault {
  if (isFault(decoded)) return decoded;
  const { material, trust, storedKeyType } = decoded;
  const { kind, select, keyType, dropExpired } = sync;
  try {
    const canonical = canonicalize(material, { kind, select, keyType, storedKeyType, dropExpired, trust, now });
    refuseDeniedKeys(sync, canonical, material);
    return { material, canonical };
  } catch (error) {
    return toFault(error);
  }
}

function decodeSources({ from }: Sync, files: SourceFile[], passwords: string[]): Promise<Material> {
  if (files.length) return decode(files, { passwords });
  throw new Refusal("no_material", `${from.map(label).join(", ")} contains no file. Deliver the material there.`);
}

async function decodeTrust({ trust }: Sync, files: SourceFile[], passwords: string[]): Promise<Certificate[]> {
  const { certificates } = await decode(files, { passwords });
  if (certificates.length) return certificates;
  throw new Refusal(
    "untrusted",
    `${trust.map(label).join(", ")} contains no certificate to trust. Put the roots there.`,
  );
}

/** A source that stays locked may only lack a password that could not be read. If a store failed, a retry may help. */
function withUnreadPasswords(fault: Fault, unread: Fault[]): Fault {
  const [first] = unread;
  if (fault.code !== "bad_password" || !first) return fault;
  const message = [fault, ...unread].map(({ message }) => message).join(" ");
  return { ...(first.outcome === "failed" ? first : fault), message };
}
