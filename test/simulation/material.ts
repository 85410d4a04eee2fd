// What the simulation delivers, and what it must become. None of it is computed by the product.
import { createSecureContext } from "node:tls";
import { authority, bundleFormat, crlf, DAY, issue, jsonFormat, newKey, pems, request } from "../support/pki.ts";
import { START_DAY } from "./runtime/time.ts";

export const PASSWORD = "the-vendor-export-password";

const root = authority("Simulation Root");
const issuers = ["One", "Two", "Three"].map((name) => authority(`Issuing CA ${name}`, root));

function setOf(subject, issuer, days) {
  const leaf = issue(subject, issuer, { days });
  const lockedKeyPem = leaf.key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: PASSWORD });
  const formats = {
    json: jsonFormat(leaf, issuer),
    combined: pems(leaf, issuer) + leaf.keyPem,
    fullchain: pems(leaf, issuer),
    certificate: leaf.pem,
    chain: issuer.pem,
    private_key: leaf.keyPem,
  };
  return { ...leaf, issuer, formats, keyPems: [leaf.keyPem, leaf.traditionalKeyPem, lockedKeyPem] };
}

const SITE = "shop.example.test";
/** The last of `RENEWALS` becomes valid this long after a schedule starts. */
export const VALID_AFTER_MS = DAY / 24;
export const EARLY = 5;

/** A site's certificates, oldest first, each with its value in every format. The issuer changes now and then. */
export const RENEWALS = Array.from({ length: EARLY + 1 }, (_, index) => {
  const firstDay = index === EARLY ? START_DAY + VALID_AFTER_MS / DAY : index - 50;
  return setOf(SITE, issuers[index >> 1], [firstDay, 300]);
});

/** What a guard refuses in place of any of `RENEWALS`. */
export const BAD_SETS = {
  older: setOf(SITE, issuers[0], [-80, 200]),
  expired: setOf(SITE, issuers[0], [-20, -1]),
  "another site's": setOf("blog.example.test", issuers[0], [-5, 300]),
};

const openedPfx = new Map();

/** The renewals that a value in this format is part of, by their places in `RENEWALS`. None if it is not canonical. */
export function renewalsIn(format, text) {
  if (format !== "pfx") return RENEWALS.flatMap(({ formats }, index) => (formats[format] === text ? index : []));
  if (!openedPfx.has(text)) openedPfx.set(text, renewalsInPfx(text));
  return openedPfx.get(text);
}

/** OpenSSL opens it, and checks that its key is the leaf's. */
function renewalsInPfx(text) {
  try {
    const pfx = Buffer.from(text, text.startsWith("MII") ? "base64" : "latin1");
    const { context } = createSecureContext({ pfx, passphrase: PASSWORD });
    const isInside = ({ der, issuer }) =>
      der.equals(context.getCertificate()) && issuer.der.equals(context.getIssuer());
    return RENEWALS.flatMap((renewal, index) => (isInside(renewal) ? index : []));
  } catch {
    return [];
  }
}

/** A site's requests, oldest first. Each is signed three times, and ECDSA gives other bytes every time. */
export const REQUESTS = Array.from({ length: 5 }, () => {
  const key = newKey();
  return Array.from({ length: 3 }, () => request("shop.example.test", key).pem);
});

/** One of the many ways in which a vendor exports the same thing. */
export function exportOf({ pem, issuer, keyPems }, random) {
  const style = random.pick([(text) => text, crlf, (text) => `Bag Attributes\n${text}\n`]);
  const chain = issuer.pem + random.pick(["", root.pem]);
  return { leaf: style(pem), chain: style(chain), key: style(random.pick(keyPems)) };
}

/** Breaks off within the last block. */
export const cutShort = (text, random) => text.slice(0, text.lastIndexOf("-----END") - random.between(5, 60));

export const AUTHORITIES = Array.from({ length: 8 }, (_, index) =>
  authority(`Client CA ${index}`, undefined, { days: [-100 - ((index * 5) % 8), 3000] }),
);
/** A job appends a CA, removes the oldest, and appends another. */
export const BUNDLES = [
  [0, 4],
  [0, 5],
  [1, 5],
  [1, 6],
].map((range) => ({
  formats: { bundle: bundleFormat(...AUTHORITIES.slice(...range)) },
}));
export const authoritiesIn = (text = "") =>
  AUTHORITIES.filter(({ pem }) => text.replaceAll("\r", "").includes(pem.trimEnd()));
export const canonicalBundle = (text) => bundleFormat(...authoritiesIn(text));

/** Pieces of every key and password, in each spelling that a careless message could give them. */
export const CONFIDENTIAL = [
  PASSWORD,
  ...[...RENEWALS, ...Object.values(BAD_SETS)].flatMap(({ key, keyPems }) => {
    const scalar = Buffer.from(key.export({ format: "jwk" }).d, "base64url");
    const lines = keyPems.flatMap((pem) => pem.match(/^[\w+/]{64}$/gm));
    return [
      ...lines.flatMap((line) => [line.slice(0, 24), line.slice(-24)]),
      ...["hex", "base64url"].map((encoding) => scalar.toString(encoding)),
      Buffer.from(lines[0]).join(),
    ];
  }),
];
