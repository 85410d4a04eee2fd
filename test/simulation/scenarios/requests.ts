// A job makes a signing request for each new key, and signs the same request afresh in between.

import { crlf } from "../../support/pki.ts";
import { REQUESTS } from "../material.ts";
import { STORES } from "../stores.ts";
import { destinationOf } from "./destinations.ts";
import { Source } from "./source.ts";

const ageOf = ({ text }) => REQUESTS.findIndex((signings) => signings.includes(text));

/** A delivery's mark is its place in `REQUESTS`. */
export function requests(random, world) {
  const source = new Source(world, random.pick([...STORES, "drops"]), "in-request");
  const destination = destinationOf(random.pick(STORES), "request", "csr");
  let newest = 0;
  function sign() {
    const pem = random.pick(REQUESTS[newest]);
    source.deliver(random.pick([pem, crlf(pem), pem.replaceAll("CERTIFICATE", "NEW CERTIFICATE")]), newest);
  }
  function replaceKey() {
    newest++;
    sign();
  }
  sign();
  const choices = [
    { label: "the request is signed again", act: sign },
    { label: "a request for a new key", act: replaceKey },
  ];
  return {
    config: { syncs: [{ name: "shop", kind: "csr", from: [source.reference], to: [destination.entry] }] },
    source,
    destinations: [destination],
    events: Array.from({ length: random.between(1, 4) }, () => random.pick(choices)),
    isCanonical: (part) => ageOf(part) >= 0,
    goesBack: (part, before) => ageOf(part) < ageOf(before),
    includes: (part, mark) => ageOf(part) >= mark,
    describe: (part) => `request ${ageOf(part)}`,
    /** Two signatures of one request mean the same. */
    isSame: (part, other) => ageOf(part) === ageOf(other),
  };
}
