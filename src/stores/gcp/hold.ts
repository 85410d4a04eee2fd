// A hold is an annotation on the secret. A sync may only access versions, which shows no annotation, so the hold is also
// an alias named after the mark: such a reader can ask whether a given mark is there.
import { StoreError } from "../../model/errors.ts";
import { sha256 } from "../../model/text.ts";
import { instead, isFailure } from "../transport/failure.ts";
import type { Api } from "./api.ts";

const HOLD = "certcanon-hold";

/** An alias has at most 63 characters, as a mark may by itself. */
const aliasOf = (mark: string) => `${HOLD}-${sha256(mark).slice(0, 32)}`;

export const isHoldAlias = (alias: string): boolean => alias.startsWith(`${HOLD}-`);

export async function readHold(api: Api, name: string, expected: string): Promise<string | undefined> {
  // An emulator may reject the call as unimplemented.
  const secret = await api.get(name).catch(instead(undefined, "denied", "missing", "rejected"));
  if (secret) return secret.annotations?.[HOLD];

  try {
    await api.access(name, aliasOf(expected));
    return expected;
  } catch (error) {
    // The alias is there, though its version has since been disabled or destroyed.
    if (isFailure(error, "blocked")) return expected;
    if (isFailure(error, "missing", "denied", "rejected")) return undefined;
    throw error;
  }
}

export async function writeHold(api: Api, name: string, mark: string | undefined, newest: number): Promise<void> {
  const secret = await api.get(name);
  const { [HOLD]: stored, ...annotations } = secret.annotations ?? {};
  const aliases = Object.entries(secret.versionAliases ?? {});
  const versionAliases = Object.fromEntries(aliases.filter(([alias]) => !isHoldAlias(alias)));
  if (mark !== undefined) {
    if (newest === 0) throw new StoreError("the secret has no usable version that could carry a hold");
    annotations[HOLD] = mark;
    versionAliases[aliasOf(mark)] = newest;
  } else if (stored === undefined && !aliases.some(([alias]) => isHoldAlias(alias))) {
    return;
  }
  await api.update(name, { annotations, versionAliases, etag: secret.etag });
}
