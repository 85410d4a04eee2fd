// Google and Vault do not say who wrote a version. So each write in place is recorded on the secret before it is sent,
// and is recognised later by its content. A record outlasts the process that made it, and any change of the mark.
import { StoreError } from "../model/errors.ts";
import { type Content, stringifyFields } from "../model/fields.ts";
import { sha256 } from "../model/text.ts";
import { MOST_TRACED } from "./accepted.ts";
import type { Present, TracedVersion } from "./store.ts";

export interface SentWrite {
  base: number;
  digest: string;
  note: string;
}

/** How many versions after its base a write is looked for. One that is not found by then is taken to have landed. */
const MOST_SEARCHED = 100;
const RECORD = /^1_(\d+)_(\w{12})_(\w*)$/;

/** Vault gives fields back in an order and a spelling of its own. */
function digestOf(content: Content): string {
  if (Buffer.isBuffer(content)) return sha256(content).slice(0, 12);
  const names = [...content.keys()].sort();
  const fields = new Map(names.map((name) => [name, { bytes: content.get(name)?.bytes as Buffer }]));
  return sha256(stringifyFields(fields)).slice(0, 12);
}

/** LAYOUT_BASE_DIGEST_NOTE */
export const encodeSent = (base: Present, content: Content, note: string): string =>
  ["1", base.version, digestOf(content), note].join("_");

/** `where` names the place of the text, for the error. */
export function decodeSent(text: string, where: string): SentWrite {
  const [, base, digest = "", note = ""] = text.match(RECORD) ?? [];
  if (!base) throw new StoreError(`${where} is damaged, or a later release wrote it. Upgrade certcanon, or remove it.`);
  return { base: Number(base), digest, note };
}

interface NumberedSecret {
  sent: SentWrite[];
  /** With compare-and-swap, a write lands right after its base or not at all. */
  hasCompareAndSwap: boolean;
  readVersion(version: string): Promise<Present | undefined>;
}

/** What `AcceptedMarks.readSince` gives, for a store whose versions count up. */
export async function traceByNumber(secret: NumberedSecret, current: Present, since = "0"): Promise<TracedVersion[]> {
  const newest = Number(current.version);
  const oldest = Math.max(Number(since), newest - MOST_TRACED) + 1;
  const lastChanceOf = ({ base }: SentWrite) => Math.min(newest, base + (secret.hasCompareAndSwap ? 1 : MOST_SEARCHED));
  const sent = secret.sent.filter((write) => write.base < newest && lastChanceOf(write) >= oldest);
  if (!sent.length) return [];

  const values = new Map<number, Present | undefined>([[newest, current]]);
  async function read(number: number) {
    if (!values.has(number)) values.set(number, await secret.readVersion(`${number}`));
    return values.get(number);
  }
  const versions: Present[] = [];
  for (let number = newest; number >= oldest; number--) {
    const value = await read(number);
    if (value) versions.push(value);
  }

  // Each record accounts for one version, so a job that stores the same bytes later is not taken for us.
  const digests = new Set(versions.map(({ content }) => digestOf(content)));
  const landed = new Map<number, SentWrite>();
  for (const write of sent.filter(({ digest }) => digests.has(digest)).sort((a, b) => b.base - a.base)) {
    for (let number = write.base + 1; number <= lastChanceOf(write); number++) {
      if (landed.has(number)) continue;
      const value = await read(number);
      // A version that has been destroyed may have been this write.
      if (value && digestOf(value.content) !== write.digest) continue;
      landed.set(number, write);
      break;
    }
  }
  return versions.map((value) => {
    const write = landed.get(Number(value.version));
    return { value, sent: write && { base: `${write.base}`, note: write.note } };
  });
}
