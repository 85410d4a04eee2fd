// Puts a resource's old and new material before the guards that a sync has, as if the old one were stored.
import { distinct, isSelfSigned, namesOf } from "../../canon/certificates.ts";
import { isKeyFirst } from "../../inspect/layout.ts";
import { hasTextBesidePem } from "../../inspect/other-text.ts";
import { NO_MATERIAL } from "../../inspect/value.ts";
import type { Kind } from "../../model/kinds.ts";
import type { Certificate, Material } from "../../model/material.ts";
import { findRegressions } from "../../sync/guards/regressions.ts";
import { hasPublicIssuer } from "../../system/public-roots.ts";
import { difference, grouped, mapSides, type Side, type Sides } from "../collections.ts";
import type { Judgement } from "../diagnosis.ts";
import { type DecodedAttribute, type DecodedValues, hasMaterial, type Judgements, textOf } from "../values/decoded.ts";
import { formOf, isHash } from "../values/encoding.ts";
import { isNamedAsChain, leavesAndIssuers } from "./chain-layout.ts";

const FIX =
  "A sync would refuse this change. Correct the value at its source, or pass `--allow regression` if it is meant.";

const LOST_PASSWORD = "would_lose_password: the key is no longer protected by a password";
const ENCRYPTED_KEY = /BEGIN ENCRYPTED PRIVATE KEY|Proc-Type: 4,ENCRYPTED/;

/** A guard says where in a source it found a certificate, which means nothing in a plan. */
const PLACE = /(?<=") \(value[^()]*\)/g;

/** Each finding is "CODE: what is wrong", and comes before the details of the change itself. */
export const asRegression = (findings: string[], { details }: Judgement): Judgement => ({
  verdict: "regression",
  details: [...new Set(findings), ...details],
  fix: FIX,
});

export function withRegressions(attributes: DecodedAttribute[], judgements: Judgements, now: number): Judgements {
  const result = new Map(judgements);
  function add(decoded: DecodedAttribute, findings: string[]): void {
    const judgement = result.get(decoded);
    if (judgement && findings.length > 0) result.set(decoded, asRegression(findings, judgement));
  }
  const isRotated = (decoded: DecodedAttribute) => judgements.get(decoded)?.verdict === "rotation";

  for (const members of grouped(attributes, ({ attribute }) => attribute.block).values()) {
    const block = new Block(members, now);
    for (const decoded of members) {
      if (judgements.has(decoded)) add(decoded, lossesIn(decoded, isRotated(decoded)));
      if (block.leavesIn(decoded, "before").length > 0) {
        // A leaf that stays can still lose its chain or its key, in another attribute.
        const changed = isRotated(decoded) ? decoded : block.companions.find(isRotated);
        if (changed) add(changed, block.compareSites(decoded));
      } else if (isRotated(decoded) && !block.isChain(decoded)) {
        add(decoded, block.compareBundles(decoded));
      }
    }
  }
  return result;
}

/** What a value loses apart from its certificates. */
function lossesIn(decoded: DecodedAttribute, isRotated: boolean): string[] {
  const { attribute, before, after } = decoded;
  const isOpened = after.keys.length > 0 && !after.findings.includes("key_decrypted");
  if (before.refusal === "bad_password" && isOpened && ENCRYPTED_KEY.test(textOf(before))) return [LOST_PASSWORD];
  if (before.refusal || !hasMaterial(before)) return [];
  if (after.refusal === "malformed") return ["malformed: the new value is damaged"];
  if (!hasMaterial(after)) {
    const isJunk = after.values.some((value) => !isHash(value));
    const isEmptied = attribute.isEmptied && isRotated && !isNamedAsChain(decoded);
    return isJunk || isEmptied ? ["no_material: the new value contains no certificate, key or request"] : [];
  }
  if (after.refusal) return [];

  const losses: string[] = [];
  const texts = mapSides(decoded, textOf);
  const isPem = [...before.values, ...after.values].every((value) => formOf(value).content === "PEM");
  const keyFirst = mapSides(texts, (text) => isKeyFirst(Buffer.from(text)));
  if (isPem && keyFirst.before && !keyFirst.after && after.keys.length > 0 && after.certificates.length > 0) {
    losses.push("foreign_content: the key is no longer first, which some readers need, such as Postfix");
  }
  const hasCrl = mapSides(texts, (text) => text.includes("-----BEGIN X509 CRL-----"));
  if (hasCrl.before && !hasCrl.after) losses.push("would_lose_material: the revocation list is gone");
  const isEncrypted = mapSides(decoded, ({ findings }) => findings.includes("key_decrypted"));
  if (isRotated && after.keys.length > 0 && isEncrypted.before && !isEncrypted.after) losses.push(LOST_PASSWORD);
  const hasSettings = mapSides(decoded, hasTextBeside);
  if (isPem && hasSettings.before && !hasSettings.after) {
    losses.push("foreign_content: the settings or parameters beside the PEM are gone");
  }
  return losses;
}

function hasTextBeside(side: DecodedValues): boolean {
  const text = textOf(side);
  const facts = { certificates: side.certificates, otherLabels: ["X509 CRL"], isDamaged: false };
  return text.includes("-----BEGIN DH PARAMETERS-----") || hasTextBesidePem(Buffer.from(text), facts);
}

/** The attributes that describe one thing, such as a leaf with its chain and its key. */
class Block {
  /** The chains and keys that go with a leaf in another attribute. */
  readonly companions: DecodedAttribute[];
  readonly #now: number;
  readonly #keys: Sides<Set<string>>;
  readonly #chain: Sides<Certificate[]>;
  readonly #isKeyKnown: boolean;
  readonly #members: DecodedAttribute[];
  #issuers?: Sides<Set<string>>;

  constructor(members: DecodedAttribute[], now: number) {
    this.#members = members;
    this.#now = now;
    const keysOn = (side: Side) =>
      new Set(members.flatMap((one) => one[side].keys.map(({ spkiSha256 }) => spkiSha256)));
    this.#keys = { before: keysOn("before"), after: keysOn("after") };
    const isKnown = ({ attribute, after }: DecodedAttribute) => !attribute.isUnknown && !after.refusal;
    const keyHolders = members.filter(({ before }) => before.keys.length > 0 && before.certificates.length === 0);
    this.#isKeyKnown = keyHolders.every((one) => isKnown(one) && one.after.keys.length > 0);
    // A chain that the plan does not show is left out on both sides, so that it does not seem lost.
    const chains = members.filter((one) => isNamedAsChain(one) && isKnown(one));
    const casOn = (side: Side) => chains.flatMap((one) => one[side].certificates.filter(({ isCa }) => isCa));
    this.#chain = { before: casOn("before"), after: casOn("after") };
    this.companions = [...chains, ...keyHolders];
  }

  /** A CA's own certificate is a leaf too where its key is in the block. */
  leavesIn(decoded: DecodedAttribute, side: Side): Certificate[] {
    return distinct(decoded[side].certificates).filter(
      ({ isCa, spkiSha256 }) => !isCa || this.#keys[side].has(spkiSha256),
    );
  }

  compareSites(decoded: DecodedAttribute): string[] {
    const { attribute, before, after } = decoded;
    if (attribute.isUnknown || after.refusal || after.certificates.length === 0) return [];
    const leaves = { before: this.leavesIn(decoded, "before"), after: this.leavesIn(decoded, "after") };
    if (leaves.after.length === 0) {
      // A chain attribute may stop repeating the leaf, and a list of pinned certificates may lose one.
      const isLost =
        !isNamedAsChain(decoded) && leaves.before[0] === before.certificates[0] && !leaves.before.some(isSelfSigned);
      return isLost ? ["no_material: the new value contains no leaf"] : [];
    }
    return pairLeaves(leaves).flatMap((pair) => {
      const materialOn = (side: Side): Material => ({
        ...NO_MATERIAL,
        certificates: [pair[side], ...decoded[side].certificates.filter(({ isCa }) => isCa), ...this.#chain[side]],
        keys: decoded[side].keys.filter(({ spkiSha256 }) => spkiSha256 === pair[side].spkiSha256),
      });
      if (this.#losesItsKey(pair)) return ["key_mismatch: the private key does not belong to the certificate"];
      return this.#check("certificate", materialOn("before"), materialOn("after"));
    });
  }

  compareBundles({ before, after }: DecodedAttribute): string[] {
    if (before.certificates.length === 0 || after.certificates.length === 0) return [];
    const materialOf = ({ certificates, distrusted }: DecodedValues): Material => ({
      ...NO_MATERIAL,
      certificates,
      distrusted,
    });
    return this.#check("bundle", materialOf(before), materialOf(after));
  }

  /** Whether these CAs are a leaf's issuers, which a renewal may all replace, and not a list to trust. */
  isChain(decoded: DecodedAttribute): boolean {
    const { before, after } = mapSides(decoded, ({ certificates }) => certificates);
    const tops = before.filter(({ issuerId }) => !before.some(({ subjectId }) => subjectId === issuerId));
    if (tops.length === 1 && !before.some(isSelfSigned)) return true;
    const issuersOn = (side: Side) => {
      const reached = leavesAndIssuers(this.#members.flatMap((one) => one[side].certificates));
      return new Set([...reached].map(({ sha256 }) => sha256));
    };
    this.#issuers ??= { before: issuersOn("before"), after: issuersOn("after") };
    const issuers = this.#issuers;
    const followsLeaf =
      before.every(({ sha256 }) => issuers.before.has(sha256)) && after.some(({ sha256 }) => issuers.after.has(sha256));
    return followsLeaf || isNamedAsChain(decoded);
  }

  #losesItsKey({ before, after }: Sides<Certificate>): boolean {
    const keys = this.#keys;
    return (
      this.#isKeyKnown && keys.before.has(before.spkiSha256) && keys.after.size > 0 && !keys.after.has(after.spkiSha256)
    );
  }

  #check(kind: Kind, before: Material, after: Material): string[] {
    const options = { kind, secret: "the old value", now: this.#now, hasPublicIssuer };
    return findRegressions(before, after, options).map(({ code, message }) => `${code}: ${message.replace(PLACE, "")}`);
  }
}

/** Each new leaf with the one that it replaces. In a list of several sites, that is the one with a name in common. */
function pairLeaves(leaves: Sides<Certificate[]>): Sides<Certificate>[] {
  const [[before, ...otherOld], [after, ...otherNew]] = [leaves.before, leaves.after];
  if (before && after && otherOld.length + otherNew.length === 0) return [{ before, after }];
  const changed = difference(leaves, ({ sha256 }) => sha256);
  const byName = new Map(changed.before.flatMap((old) => namesOf(old).map((name) => [`${old.keyType} ${name}`, old])));
  return changed.after.flatMap((next) => {
    const old = namesOf(next)
      .map((name) => byName.get(`${next.keyType} ${name}`))
      .find(Boolean);
    return old ? { before: old, after: next } : [];
  });
}
