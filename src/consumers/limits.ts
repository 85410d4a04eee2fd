// The kinds of limit that consumers have. Each gives its rule in words, and the test of it.
import { isIssuedBy, isSelfSigned, named } from "../canon/certificates.ts";
import { keyUsagesOf, purposesOf } from "../decode/x509/extensions.ts";
import { certificatesPem } from "../formats/parts.ts";
import type { Certificate } from "../model/material.ts";

/** What a consumer would be given. */
export interface Offer {
  /** The leaf and then its chain, or a bundle. */
  certificates: [Certificate, ...Certificate[]];
  /** The leaf came without the CA that issued it. */
  lacksIssuer: boolean;
  hasEncryptedKey: boolean;
  /** The key has a place in what is written, and the source has none. */
  lacksKey?: boolean;
  /** The leaf that it has now, if that is known. */
  replaced?: Certificate;
  pfx?: { size: number; encryption?: "3des" | "aes256" };
}

export interface Rule {
  /** Completes "it takes …". */
  takes: string;
  /** What in the offer breaks the rule, if anything does. */
  whyBroken(offer: Offer): string | undefined;
  fix: string;
}

const REISSUE = "Have the certificate reissued";
const REMOVE = "Take it out of the source";
const ADD_INTERMEDIATES = "Add the CA's intermediates to the source";

const bytes = (count: number): string => `${count.toLocaleString("en-US")} bytes`;
const either = (items: (string | number)[]): string => items.join(", ").replace(/, ([^,]+)$/, " or $1");

function leafKey(takes: string, isTaken: (leaf: Certificate) => boolean): Rule {
  return {
    takes,
    whyBroken: ({ certificates: [leaf] }) => (isTaken(leaf) ? undefined : `${named(leaf)} has ${leaf.keyAlgorithm}`),
    fix: `${REISSUE} for such a key`,
  };
}

export function keys(rsaBits: number[], curves: string[]): Rule {
  const algorithms = [...rsaBits.map((bits) => `RSA ${bits}`), ...curves.map((curve) => `EC ${curve}`)];
  const takes = `keys of RSA ${either(rsaBits)} bits, or EC ${either(curves)}`;
  return leafKey(takes, ({ keyAlgorithm }) => algorithms.includes(keyAlgorithm));
}

export const rsaKey = leafKey("RSA keys only", ({ keyType }) => keyType === "rsa");

export function longRsaOrEcKey(leastBits: number): Rule {
  return leafKey(`RSA keys of at least ${leastBits} bits, or EC keys`, ({ keyType, keyAlgorithm }) => {
    const [, bits] = keyAlgorithm.split(" ");
    return keyType === "ec" || (keyType === "rsa" && Number(bits) >= leastBits);
  });
}

export const withKey: Rule = {
  takes: "a leaf only with its private key",
  whyBroken: ({ certificates: [leaf], lacksKey }) => (lacksKey ? `the source has none for ${named(leaf)}` : undefined),
  fix: "Add the key to the source, or write a format without one, such as `fullchain`",
};

export const plainKey: Rule = {
  takes: "an unencrypted key",
  whyBroken: ({ hasEncryptedKey }) => (hasEncryptedKey ? "the key is encrypted" : undefined),
  fix: "Write it without a password",
};

export const version3Leaf: Rule = {
  takes: "a leaf of X.509 version 3",
  whyBroken: ({ certificates: [leaf] }) => (leaf.isVersion1 ? `${named(leaf)} is of version 1` : undefined),
  fix: REISSUE,
};

export const serverUsage: Rule = {
  takes: "a leaf whose extended key usages, if it lists any, include server authentication",
  whyBroken: ({ certificates: [leaf] }) =>
    purposesOf(leaf)?.includes("serverAuth") === false ? `${named(leaf)} lists only others` : undefined,
  fix: REISSUE,
};

const REISSUE_OR_REPLACE = `${REISSUE} to match, or import it under a new name and move its users there`;

export const sameKeyAlgorithm: Rule = {
  takes: "a renewal only with the stored key's type and size",
  whyBroken({ certificates: [leaf], replaced }) {
    if (!replaced || replaced.keyAlgorithm === leaf.keyAlgorithm) return undefined;
    return `${named(leaf)} has ${leaf.keyAlgorithm}, and the stored key is ${replaced.keyAlgorithm}`;
  },
  fix: REISSUE_OR_REPLACE,
};

export const noUsageDropped: Rule = {
  takes: "a renewal only with every stored key usage, except clientAuth and, for an EC key, keyEncipherment",
  whyBroken({ certificates: [leaf], replaced }) {
    if (!replaced) return undefined;
    const usagesOf = (one: Certificate) => [...(keyUsagesOf(one) ?? []), ...(purposesOf(one) ?? [])];
    const kept = [...usagesOf(leaf), "clientAuth", ...(leaf.keyType === "ec" ? ["keyEncipherment"] : [])];
    const dropped = usagesOf(replaced).filter((usage) => !kept.includes(usage));
    return dropped.length ? `${named(leaf)} lacks ${dropped.join(", ")}` : undefined;
  },
  fix: REISSUE_OR_REPLACE,
};

export const mostSubjectCharacters = (most: number): Rule => ({
  takes: `a subject of at most ${most} characters`,
  whyBroken: ({ certificates: [leaf] }) =>
    leaf.subject.length > most ? `that of ${named(leaf)} has ${leaf.subject.length}` : undefined,
  fix: `${REISSUE} with a shorter subject`,
});

export const chainUnlessSelfSigned: Rule = {
  takes: "a leaf only with its chain, unless it is self-signed",
  whyBroken({ certificates: [leaf], lacksIssuer }) {
    if (!lacksIssuer || isSelfSigned(leaf)) return undefined;
    return `${named(leaf)} lacks its issuer "${leaf.issuer}"`;
  },
  fix: ADD_INTERMEDIATES,
};

export const notSelfSigned: Rule = {
  takes: "no self-signed leaf",
  whyBroken: ({ certificates: [leaf] }) => (isSelfSigned(leaf) ? `${named(leaf)} is self-signed` : undefined),
  fix: "Get a certificate from a public CA",
};

export const noRoot: Rule = {
  takes: "no root in the chain",
  whyBroken({ certificates: [, ...chain] }) {
    const root = chain.find(isSelfSigned);
    return root && `the chain has the root ${named(root)}`;
  },
  fix: "Write it without `includeRoot`",
};

export function mostCertificates(most: number, fix: string): Rule {
  return {
    takes: `at most ${most} certificates`,
    whyBroken: ({ certificates: { length } }) => (length > most ? `there are ${length}` : undefined),
    fix,
  };
}

function mostBytes(what: string, most: number, sizeOf: (offer: Offer) => number, fix: string): Rule {
  return {
    // The first number to be formatted loads the locale's data, which no start should wait for.
    get takes() {
      return `${what} of at most ${bytes(most)}`;
    },
    whyBroken(offer) {
      const size = sizeOf(offer);
      return size > most ? `this one has ${bytes(size)}` : undefined;
    },
    fix,
  };
}

const FEWER_NAMES = `${REISSUE} with fewer names`;
export const SHORTER_CHAIN = "Ask the CA for a shorter chain";
export const FEWER_CAS = "Take the CAs that are not needed out of the source";

const pemSize = (certificates: Certificate[]): number => certificatesPem(certificates).length;

export const mostLeafBytes = (most: number): Rule =>
  mostBytes("a PEM leaf", most, ({ certificates: [leaf] }) => pemSize([leaf]), FEWER_NAMES);

export const mostChainBytes = (most: number): Rule =>
  mostBytes("a PEM chain", most, ({ certificates: [, ...chain] }) => pemSize(chain), SHORTER_CHAIN);

export const mostBundleBytes = (most: number): Rule =>
  mostBytes("a PEM bundle", most, ({ certificates }) => pemSize(certificates), FEWER_CAS);

export const mostPfxBytes = (most: number): Rule => mostBytes("a PFX", most, ({ pfx }) => pfx?.size ?? 0, FEWER_NAMES);

export const tripleDesPfx: Rule = {
  takes: "a PFX that is encrypted with 3DES",
  whyBroken: ({ pfx }) => (pfx?.encryption === "aes256" ? "this one has AES-256" : undefined),
  fix: "Write it without `encryption`",
};

/** A rule for each member of a bundle. `fault` completes a sentence that starts with the member's name. */
function eachMember(
  takes: string,
  fault: (member: Certificate, bundle: Certificate[]) => string | undefined,
  fix: string,
): Rule {
  return {
    takes,
    whyBroken({ certificates }) {
      for (const member of certificates) {
        const found = fault(member, certificates);
        if (found) return `${named(member)} ${found}`;
      }
      return undefined;
    },
    fix,
  };
}

// Only version 3 has extensions, so the flag shows the version too.
export const onlyCas = eachMember(
  "only certificates of X.509 version 3 with the CA flag",
  ({ isCa }) => (isCa ? undefined : "has no CA flag"),
  REMOVE,
);

export const strongSignatures = eachMember(
  "only RSA and ECDSA signatures with SHA-256 or stronger",
  ({ signatureAlgorithm }) =>
    /^sha(3-)?(256|384|512)With(RSA|ECDSA)/.test(signatureAlgorithm)
      ? undefined
      : `is signed with ${signatureAlgorithm}`,
  `${REMOVE}, or have it reissued`,
);

export const issuersIncluded = eachMember(
  "only roots, and CAs whose issuer is in the bundle",
  (member, bundle) =>
    bundle.some((issuer) => isIssuedBy(member, issuer)) ? undefined : `lacks its issuer "${member.issuer}"`,
  "Add that certificate to the source",
);

export const distinctSubjectsOnPath = eachMember(
  "no subject twice on the way from a CA to its root",
  (member, bundle) =>
    issuersAbove(member, bundle).some(({ subjectId }) => subjectId === member.subjectId)
      ? "has the subject of a CA above it"
      : undefined,
  "Have it reissued under a name of its own",
);

/** Where a CA has a root and a cross-signed certificate, the way ends at the root. */
function issuersAbove(member: Certificate, bundle: Certificate[]): Certificate[] {
  const path = [member];
  let last = member;
  while (!isSelfSigned(last)) {
    const issuers = bundle.filter((issuer) => !path.includes(issuer) && isIssuedBy(last, issuer));
    const next = issuers.find(isSelfSigned) ?? issuers[0];
    if (!next) break;
    path.push(next);
    last = next;
  }
  return path.slice(1);
}
