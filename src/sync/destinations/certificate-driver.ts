import type { CertificateSet } from "../../canon/canonical.ts";
import { isSelfSigned, named } from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import type { Slot } from "../../config/sync.ts";
import { DecodeContext, SourceState } from "../../decode/context.ts";
import { readCertificate } from "../../decode/x509/certificate.ts";
import { certificatesPem, keyPem } from "../../formats/parts.ts";
import { inspectValue } from "../../inspect/value.ts";
import { Refusal } from "../../model/errors.ts";
import { type Content, stringifyFields } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import { CHAIN_RECORD, chainRecordOf, recordedIssuers } from "../../stores/certificates/chain-record.ts";
import { areSame, certificatesIn, textField, toFields } from "../../stores/certificates/content.ts";
import { contentOf, type DestinationDriver, type DestinationState } from "./driver.ts";

/** For a service that takes a whole set, never gives the key back, and may alter the chain or keep it to itself. */
export const certificateDriver: DestinationDriver = {
  async inspect(state) {
    const content = contentOf(state);
    const fields = toFields({ certificate: textField(content, "certificate"), chain: textField(content, "chain") });
    const facts = await inspectValue(Buffer.from(stringifyFields(fields)), []);
    if (!facts) return [];
    const [slot] = state.destination.slots as [Slot];
    const [leaf] = facts.material.certificates;
    const recordedChain = leaf && withheldChain(content, leaf);
    return [
      {
        ...facts,
        slot,
        leaf,
        recordedChain,
        hasKey: true,
        isInPlace: false,
        isImported: true,
        opensAsConfigured: true,
      },
    ];
  },

  prepare(state, wanted) {
    const { leaf, key, chain: chainOf } = wanted as CertificateSet;
    if (!key?.canonical) {
      const message = `an import needs the private key of ${named(leaf)}, and the source has none. Add the key to the source.`;
      throw new Refusal("key_missing", message);
    }
    const chain = chainOf(state.destination.includeRoot);
    const isStoredIn = (content: Content | undefined) => containsSet(content, leaf, chain);
    const reason = isStoredIn(contentOf(state)) ? undefined : whyRejected(state, leaf, chain);
    if (reason) throw new Refusal("consumer_would_reject", reason);

    const privateKey = key.canonical;
    return {
      isStoredIn,
      isEquivalentTo: () => false,
      toRequest: () => ({
        content: toFields({
          certificate: certificatesPem([leaf]),
          chain: certificatesPem(chain),
          private_key: keyPem(privateKey, {}),
        }),
        base: state.snapshot,
        shared: false,
        contentType: "application/json",
      }),
    };
  },
};

const dersOf = (certificates: Certificate[]): Buffer[] => certificates.map(({ der }) => der);
const withoutRoots = (certificates: Certificate[]) => certificates.filter((one) => !isSelfSigned(one));

const parse = (der: Buffer): Certificate =>
  readCertificate(der, new DecodeContext(new SourceState(), "the stored certificate"));

/** What the guards go by where the service keeps the chain to itself. */
function withheldChain(content: Content | undefined, leaf: Certificate): string[] | undefined {
  if (textField(content, "chain") !== undefined) return undefined;
  // With no record, a CA's leaf is taken to have one issuer, of any hash, so that no bare leaf replaces it unasked.
  const assumed = isSelfSigned(leaf) ? [] : [""];
  return recordedIssuers(textField(content, CHAIN_RECORD) ?? "", leaf.der) ?? assumed;
}

function containsSet(content: Content | undefined, leaf: Certificate, chain: Certificate[]): boolean {
  const [storedLeaf, ...storedChain] = certificatesIn(content);
  if (!storedLeaf?.equals(leaf.der)) return false;
  if (textField(content, "chain") === undefined) return fitsRecord(textField(content, CHAIN_RECORD), leaf, chain);
  if (areSame(storedChain, dersOf(chain))) return true;
  // A service may add or drop the root, or reorder the chain. Another import would only have it do so again.
  const path = buildChain(leaf, withoutRoots(storedChain.map(parse)));
  return areSame(dersOf(path), dersOf(withoutRoots(chain)));
}

function fitsRecord(record: string | undefined, leaf: Certificate, chain: Certificate[]): boolean {
  // There is no room for a record, so an import could not be told from none.
  if (record === undefined) return true;
  // The chain is unknown. One import makes it known, unless that could only take a chain away.
  if (!recordedIssuers(record, leaf.der)) return chain.length === 0;
  return record === chainRecordOf(dersOf([leaf, ...chain]));
}

/** Why the service would refuse this set, if it would, and what to do. */
function whyRejected(state: DestinationState, leaf: Certificate, chain: Certificate[]): string | undefined {
  if (state.snapshot.unwritable) return state.snapshot.unwritable;
  const [storedLeaf] = certificatesIn(contentOf(state));
  const replaced = storedLeaf && parse(storedLeaf);
  for (const { whyBroken, takes, fix } of state.destination.secret.store.traits.importLimits?.rules ?? []) {
    const fault = whyBroken({ certificates: [leaf, ...chain], replaced, lacksIssuer: false, hasEncryptedKey: false });
    if (fault) return `the service takes ${takes}, but ${fault}. ${fix}.`;
  }
  return undefined;
}
