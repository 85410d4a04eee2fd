// For every limit of every profile: material just inside it is written, and material just outside it is refused.
import { createPrivateKey, generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { afterEach, describe, expect, test, vi } from "vitest";
import { CONSUMER_NAMES, PROFILES } from "../../src/consumers/profiles.ts";
import { render } from "../../src/formats/render.ts";
import { canonicalOf } from "../canon/support.ts";
import { authority, issue, newKey, pems } from "../support/pki.ts";
import { issuing, project, root, site } from "../support/project.ts";

afterEach(() => vi.unstubAllEnvs());

// Large RSA keys take seconds to make.
const keys = new Map(
  [3072, 4096].map((bits) => [bits, createPrivateKey(readFileSync(`test/fixtures/rsa-${bits}.key`))]),
);
/** A number is the size of an RSA key. Each is made once. */
function keyOf(kind) {
  if (typeof kind === "string") return newKey(kind);
  if (!keys.has(kind)) keys.set(kind, generateKeyPairSync("rsa", { modulusLength: kind }).privateKey);
  return keys.get(kind);
}

/** The largest padding at which `sizeAt` is within the limit. The next one is beyond it. */
async function largestPadding(limit, sizeAt) {
  let [inside, outside] = [1, limit];
  while (outside - inside > 1) {
    const middle = (inside + outside) >> 1;
    if ((await sizeAt(middle)) <= limit) inside = middle;
    else outside = middle;
  }
  return inside;
}

// Ed25519 signatures have one length, so that a padding always gives the same size.
const edRoot = authority("Root", undefined, { key: newKey("ed25519") });
const edIssuing = authority("Issuing CA", edRoot, { key: newKey("ed25519") });

const leafOf = (issuer, options = {}) => issue("www.example.test", issuer, { key: keyOf(2048), ...options });
const drop = (leaf, ...issuers) => pems(leaf, ...issuers) + leaf.keyPem;
const usual = (options = {}) => drop(leafOf(issuing, options), issuing, root);
const withKey = (kind) => usual({ key: keyOf(kind) });
const lone = () => drop(leafOf(issuing));
const selfSigned = () => drop(leafOf(undefined));

function withChainOf(length) {
  const issuers = [root];
  while (issuers.length <= length) issuers.unshift(authority(`CA ${issuers.length}`, issuers[0]));
  return drop(leafOf(issuers[0]), ...issuers);
}

// A case gives drops on both sides of one limit. `settings` go with all of them, and `breaking` with those outside.
const keyCase = (takes, inside, outside) => ({
  takes,
  make: () => ({ inside: inside.map(withKey), outside: outside.map(withKey) }),
});

function sizeCase(takes, limit, dropAt, sizeAt) {
  let padding = 0;
  async function make() {
    padding ||= await largestPadding(limit, sizeAt);
    return { inside: [dropAt(padding)], outside: [dropAt(padding + 1)] };
  }
  return { takes, make };
}

const paddedLeaf = (padding) => drop(leafOf(edIssuing, { padding }), edIssuing, edRoot);
const leafSize = (takes, limit) =>
  sizeCase(takes, limit, paddedLeaf, (padding) => leafOf(edIssuing, { padding }).pem.length);

const paddedCa = (padding) => authority("Issuing CA", edRoot, { key: edIssuing.key, padding });
const CHAIN_SIZE = sizeCase(
  "a PEM chain of at most 2,097,152 bytes",
  2_097_152,
  (padding) => drop(leafOf(edIssuing), paddedCa(padding)),
  (padding) => paddedCa(padding).pem.length,
);

const PLAIN_KEY = {
  takes: "an unencrypted key",
  breaking: { password: "env:KEY_PASSWORD" },
  make: () => ({ inside: [usual()], outside: [usual()] }),
};
const HAS_KEY = {
  takes: "a leaf only with its private key",
  make: () => ({ inside: [usual()], outside: [pems(leafOf(issuing), issuing, root)] }),
};
const HAS_CHAIN = {
  takes: "a leaf only with its chain, unless it is self-signed",
  settings: { includeRoot: false },
  make: () => ({ inside: [drop(leafOf(root), root), withChainOf(1)], outside: [lone()] }),
};
const NOT_SELF_SIGNED = { takes: "no self-signed leaf", make: () => ({ inside: [usual()], outside: [selfSigned()] }) };
const ACM_KEYS = keyCase(
  "keys of RSA 1024, 2048, 3072 or 4096 bits, or EC P-256, P-384 or P-521",
  [1024, 2048, 3072, 4096, "p256", "p384", "p521"],
  [512, 2040, "p224", "ed25519"],
);
const GOOGLE_KEYS = keyCase(
  "keys of RSA 2048, 3072 or 4096 bits, or EC P-256 or P-384",
  [2048, 3072, 4096, "p256", "p384"],
  [1024, "p521", "ed25519"],
);

const roots = (count) => pems(...Array.from({ length: count }, (_, index) => authority(`Root ${index}`)));
const bundleCase = (takes, inside, outside) => ({ takes, make: () => ({ inside, outside }) });
/** An RSA signature has one length too, and Temporal takes it. */
const paddedRsaRoot = (padding) => authority("Root", undefined, { key: keyOf(2048), padding }).pem;

const [SIGN, ENCIPHER] = [0x80, 0x20];
const withUsages = (keyUsage, ...usages) => usual({ key: newKey(), keyUsage, usages });

const CASES = {
  "aws-iam": [leafSize("a PEM leaf of at most 16,384 bytes", 16_384), CHAIN_SIZE, HAS_CHAIN, PLAIN_KEY, HAS_KEY],
  "aws-acm": [
    ACM_KEYS,
    { takes: "a leaf of X.509 version 3", make: () => ({ inside: [usual()], outside: [usual({ v1: true })] }) },
    leafSize("a PEM leaf of at most 32,768 bytes", 32_768),
    CHAIN_SIZE,
    PLAIN_KEY,
    HAS_KEY,
    {
      takes: "a renewal only with the stored key's type and size",
      isRenewal: true,
      make: () => ({ inside: [usual(), usual()], outside: [withKey(1024), withKey("p256")] }),
    },
    {
      takes: "a renewal only with every stored key usage, except clientAuth and, for an EC key, keyEncipherment",
      isRenewal: true,
      make: () => ({
        inside: [withUsages(SIGN | ENCIPHER, "server", "client"), withUsages(SIGN, "server")],
        outside: [withUsages(ENCIPHER, "server"), withUsages(SIGN, "client"), withKey("p256")],
      }),
    },
  ],
  "aws-alb": [ACM_KEYS, PLAIN_KEY, HAS_KEY],
  "aws-nlb": [
    keyCase(
      "keys of RSA 1024, 2048 or 3072 bits, or EC P-256, P-384 or P-521",
      [1024, 3072, "p521"],
      [512, 4096, "ed25519"],
    ),
    PLAIN_KEY,
    HAS_KEY,
  ],
  cloudfront: [
    keyCase(
      "keys of RSA 1024, 2048, 3072 or 4096 bits, or EC P-256 or P-384",
      [1024, 4096, "p256", "p384"],
      [512, "p521"],
    ),
    NOT_SELF_SIGNED,
    HAS_CHAIN,
    {
      takes: "no root in the chain",
      breaking: { includeRoot: true },
      make: () => ({ inside: [usual()], outside: [usual()] }),
    },
    PLAIN_KEY,
    HAS_KEY,
  ],
  "google-compute": [
    GOOGLE_KEYS,
    { takes: "at most 5 certificates", make: () => ({ inside: [withChainOf(4)], outside: [withChainOf(5)] }) },
    HAS_CHAIN,
    PLAIN_KEY,
    HAS_KEY,
  ],
  "google-certificate-manager": [GOOGLE_KEYS, PLAIN_KEY, HAS_KEY],
  "azure-application-gateway": [
    sizeCase("a PFX of at most 16,384 bytes", 16_384, paddedLeaf, async (padding) => {
      return render(await canonicalOf(paddedLeaf(padding)), "pfx", { includeRoot: true, binary: true }).length;
    }),
    HAS_CHAIN,
  ],
  "azure-app-service": [
    keyCase("RSA keys of at least 2048 bits, or EC keys", [2048, "p256"], [2040, "ed25519"]),
    {
      takes: "a leaf whose extended key usages, if it lists any, include server authentication",
      make: () => ({
        inside: [usual(), usual({ usages: ["client", "server"] })],
        outside: [usual({ usages: ["client"] })],
      }),
    },
    HAS_CHAIN,
    {
      takes: "a PFX that is encrypted with 3DES",
      breaking: { encryption: "aes256" },
      make: () => ({ inside: [usual()], outside: [usual()] }),
    },
  ],
  "azure-front-door": [keyCase("RSA keys only", [2048, 4096], ["p256", "ed25519"]), NOT_SELF_SIGNED, HAS_CHAIN],
  temporal: [
    bundleCase("at most 16 certificates", [roots(16)], [roots(17)]),
    sizeCase("a PEM bundle of at most 32,768 bytes", 32_768, paddedRsaRoot, (padding) => paddedRsaRoot(padding).length),
    bundleCase(
      "only certificates of X.509 version 3 with the CA flag",
      [pems(root, issuing)],
      [pems(root, issuing, site()), authority("Old Root", undefined, { v1: true }).pem],
    ),
    bundleCase(
      "only RSA and ECDSA signatures with SHA-256 or stronger",
      [root.pem, paddedRsaRoot(0)],
      [edRoot.pem, ...["sha1", "sha224"].map((digest) => pems(root, authority("Weak", root, { digest })))],
    ),
    bundleCase(
      "only roots, and CAs whose issuer is in the bundle",
      [pems(root, issuing)],
      [issuing.pem, pems(issuing, authority(root.subject))],
    ),
    bundleCase(
      "no subject twice on the way from a CA to its root",
      [pems(root, issuing, authority(root.subject))],
      [pems(root, issuing, authority(root.subject.toUpperCase(), issuing))],
    ),
  ],
};

describe.each(CONSUMER_NAMES)("%s", (consumer) => {
  const { kind, limits } = PROFILES[consumer];
  const syncWith = (settings) => ({ kind, to: [{ secret: "store:shop", for: consumer, ...settings }] });

  test("has a case for every limit", () => {
    expect(CASES[consumer].map(({ takes }) => takes)).toEqual(limits.map(({ rule }) => rule.takes));
  });

  test.each(CASES[consumer])("takes $takes", async ({ takes, make, settings, breaking, isRenewal }) => {
    vi.stubEnv("KEY_PASSWORD", "secret");
    const { inside, outside } = await make();
    const shop = project(syncWith(settings));
    // The drops are no renewals of one another. Forcing lifts the guards that would say so, and must not lift this one.
    for (const material of inside) {
      if (!isRenewal) shop.put({ "store/shop": "" });
      await shop.drop(material).writes("--only", "shop", "--force");
    }
    shop.configure(syncWith({ ...settings, ...breaking }));
    for (const material of outside) {
      const message = await shop.drop(material).refuses("consumer_would_reject", "--only", "shop", "--force");
      expect(message).toContain(`(${consumer}) takes ${takes}, but `);
    }
  });
});
