// A secret is adopted in place with a pin. A job re-exports it and sometimes renews it, and a neighbour may share it.
import { createPublicKey, hash } from "node:crypto";
import { crlf } from "../../support/pki.ts";
import { RENEWALS, renewalsIn } from "../material.ts";
import { lacksSwap } from "../world.ts";
import { composeValue, destinationOf } from "./destinations.ts";
import { neighbourEvent } from "./renewals.ts";
import { Source } from "./source.ts";

/** These keep the earlier versions that an outsider wrote. */
const STORES_WITH_HISTORY = ["aws", "gcp", "azure", "vault"];
const FIELDS = { crt: "fullchain", key: "private_key" };

const asPinned = (text) => `\n${text}\n\n`;
const STYLES = [asPinned, (text) => text, crlf, (text) => `Bag Attributes\n${text}\n`];

/** The identity of the oldest renewal, as docs/canonical-form.md defines it. */
function pinnedIdentity() {
  const [{ der, issuer, key }] = RENEWALS;
  const spki = createPublicKey(key).export({ type: "spki", format: "der" });
  const [leaf, chain, publicKey] = [der, issuer.der, spki].map((bytes) => hash("sha256", bytes));
  return hash("sha256", `certcanon pin 1\nleaf ${leaf}\nchain ${chain}\nkey ${publicKey}\n`);
}
const IDENTITY = pinnedIdentity();

const renewalsOf = ({ format, text }) =>
  RENEWALS.flatMap(({ formats }, age) => (STYLES.some((style) => style(formats[format]) === text) ? age : []));
const ageOf = (part) => renewalsOf(part)[0];
const isPinned = ({ format, text }) => text === asPinned(RENEWALS[0].formats[format]);

/** A delivery's mark is its place in `RENEWALS`. */
export function pinnedInPlace(random, world) {
  const store = random.pick(STORES_WITH_HISTORY);
  const hasFields = store === "vault" || random.chance(0.5);
  const source = new Source(world, store, "shop", { isWhole: true });
  const destination = destinationOf(store, "shop", hasFields ? FIELDS : "combined", { inPlace: true });
  let newest = 0;

  function deliver(style) {
    const ours = composeValue(destination, (format) => style(RENEWALS[newest].formats[format]));
    const stored = world.stateOf(destination).value ?? '{"neighbour":"first"}';
    source.deliver(hasFields ? JSON.stringify({ ...JSON.parse(stored), ...JSON.parse(ours) }) : ours, newest);
  }
  function renew() {
    newest++;
    deliver(random.pick(STYLES));
  }
  deliver(asPinned);
  destination.entry.adopt = { version: source.version(), identity: IDENTITY };

  const reExport = { label: "a re-export", act: () => deliver(random.pick(STYLES.slice(1))) };
  const choices = [reExport, { label: "a renewal", act: renew }];
  const events = [reExport, ...Array.from({ length: random.between(0, 2) }, () => random.pick(choices))];
  if (hasFields) events.splice(random.between(0, events.length), 0, neighbourEvent(world, destination, "second"));
  return {
    config: { syncs: [{ name: "shop", from: [source.reference], to: [destination.entry] }] },
    source,
    destinations: [destination],
    events,
    renewalsOf,
    isCanonical: (part) => isPinned(part) || renewalsIn(part.format, part.text).some((age) => age > 0),
    goesBack: (part, before) => ageOf(part) < ageOf(before),
    // A renewal that a restore has hidden is no longer in the source. The invariants on going back judge that.
    includes: (part, mark) => ageOf(part) >= mark || lacksSwap(store),
    describe: (part) => `the ${part.format} of renewal ${ageOf(part)}${isPinned(part) ? ", as pinned" : ""}`,
  };
}
