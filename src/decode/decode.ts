import { setImmediate as nextTurn } from "node:timers/promises";
import type { Material, SourceFile } from "../model/material.ts";
import { type Item, Place, type Plain, Source } from "./context.ts";
import { readBytes } from "./detect.ts";
import { Keyring } from "./encryption/passwords.ts";
import { readPrivateKey } from "./keys/private-key.ts";
import { readCertificate } from "./x509/certificate.ts";
import { readRequest } from "./x509/request.ts";

// Each is some milliseconds of work, after which a daemon's other work gets a turn.
const ITEMS_A_TURN = 32;
const BYTES_A_TURN = 65_536;

export interface DecodeOptions {
  passwords?: string[];
  /** Leaves OpenSSL's check of a sole leaf to the caller, who needs it only if that leaf is not stored already. */
  deferLeaf?: boolean;
}

/**
 * Everything that a source's files hold, whatever their form. Throws a `Refusal` if any of it is damaged, locked or
 * beyond a limit. The steps go from cheap to costly, so a limit is met before the work that it bounds.
 */
export async function decode(files: SourceFile[], options: DecodeOptions = {}): Promise<Material> {
  const source = new Source();
  const admitted = files.map(({ name, bytes }) => {
    const place = new Place(source, name);
    place.admitFile(bytes.length);
    return { place, bytes };
  });

  const found = new Map<Place, Item[]>();
  for (const { place, bytes } of admitted) {
    found.set(place, await place.guard("file", () => readBytes(bytes, place)));
    if (bytes.length > BYTES_A_TURN) await nextTurn();
  }

  affordUnlocking([...found.values()].flat());
  const keyring = new Keyring(options.passwords ?? []);
  const plain: Plain[] = [];
  const skipped: string[] = [];
  for (const [place, items] of found) {
    const opened = await unlock(items, keyring);
    plain.push(...opened);
    if (opened.length > 0) continue;
    skipped.push(place.name);
    place.note("file_skipped");
  }
  return { ...(await parse(plain, options)), findings: [...source.findings.values()], skipped };
}

function affordUnlocking(items: Item[]): void {
  let rounds = 0;
  for (const item of items) {
    if (item.kind !== "locked") continue;
    rounds += item.rounds;
    item.place.afford("rounds", rounds);
  }
}

async function unlock(items: Item[], keyring: Keyring): Promise<Plain[]> {
  affordUnlocking(items);
  const plain: Plain[] = [];
  for (const item of items) {
    if (item.kind !== "locked") plain.push(item);
    else plain.push(...(await unlock(await item.place.guard("ciphertext", () => item.open(keyring)), keyring)));
  }
  return plain;
}

async function parse(
  items: Plain[],
  { deferLeaf }: DecodeOptions,
): Promise<Pick<Material, "certificates" | "keys" | "requests">> {
  const parsed: Awaited<ReturnType<typeof parse>> = { certificates: [], keys: [], requests: [] };
  for (const [index, { kind, der, place }] of items.entries()) {
    if (kind === "certificate") parsed.certificates.push(readCertificate(der, place));
    if (kind === "key") parsed.keys.push(readPrivateKey(der, place));
    if (kind === "request") parsed.requests.push(readRequest(der, place));
    if ((index + 1) % ITEMS_A_TURN === 0) await nextTurn();
  }
  const leaves = parsed.certificates.filter(({ isCa, isVersion1 }) => !isCa && !isVersion1);
  for (const [index, { x509 }] of (deferLeaf && leaves.length === 1 ? [] : parsed.certificates).entries()) {
    x509();
    if ((index + 1) % ITEMS_A_TURN === 0) await nextTurn();
  }
  return parsed;
}
