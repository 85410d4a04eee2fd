// A throwaway PKI, dated from today so that nothing in it expires. It shares no code with the product.
import { createHash, createPrivateKey, createPublicKey, generateKeyPairSync, randomBytes, sign } from "node:crypto";

export const DAY = 86_400_000;
export const TODAY = Math.floor(Date.now() / DAY) * DAY;

export function tlv(tag, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const size = body.length < 128 ? [body.length] : [...bytesOf(BigInt(body.length))];
  return Buffer.concat([Buffer.from(body.length < 128 ? [tag, ...size] : [tag, 128 + size.length, ...size]), body]);
}

const bytesOf = (number) => Buffer.from(number.toString(16).replace(/^(?=.(..)*$)/, "0"), "hex");
const sequence = (...parts) => tlv(0x30, ...parts);
const oid = (hex) => tlv(6, Buffer.from(hex, "hex"));
const name = (common, tag = 0x0c) => sequence(common ? tlv(0x31, sequence(oid("550403"), tlv(tag, common))) : []);
const spki = (key) => createPublicKey(key).export({ type: "spki", format: "der" });

function time(day) {
  const digits = `${new Date(TODAY + day * DAY).toISOString().replace(/\D/g, "").slice(0, 14)}Z`;
  return digits < "2050" ? tlv(0x17, digits.slice(2)) : tlv(0x18, digits);
}

const ALGORITHMS = {
  rsa: sequence(oid("2a864886f70d01010b"), tlv(5)),
  ec: sequence(oid("2a8648ce3d040302")),
  ed25519: sequence(oid("2b6570")),
};

const WEAK_ECDSA = { sha1: sequence(oid("2a8648ce3d0401")), sha224: sequence(oid("2a8648ce3d040301")) };
const algorithmOf = (key, digest) => WEAK_ECDSA[digest] ?? ALGORITHMS[key.asymmetricKeyType];
const usage = (purpose) =>
  oid({ server: "2b06010505070301", client: "2b06010505070302", email: "2b06010505070304", any: "551d2500" }[purpose]);

const distributionPoint = (url) => sequence(tlv(0xa0, tlv(0xa0, tlv(0x86, url))));

function signed(body, key, digest = "sha256") {
  const signature = sign(key.asymmetricKeyType === "ed25519" ? null : digest, body, key);
  return sequence(body, algorithmOf(key, digest), tlv(3, [0], signature));
}

export function armor(label, der, width = 64) {
  const lines = der.toString("base64").match(new RegExp(`.{1,${width}}`, "g"));
  return `-----BEGIN ${label}-----\n${lines.join("\n")}\n-----END ${label}-----\n`;
}

/** Read back from PEM: Node 20 can deadlock when it collects the job that made a key while that key is exported as a JWK. */
function generate(type, options) {
  const privateKeyEncoding = { type: "pkcs8", format: "pem" };
  return createPrivateKey(generateKeyPairSync(type, { ...options, privateKeyEncoding }).privateKey);
}

/** `rsa`, `p256`, `p384`, `p521` or `ed25519`, with canonical numbers. */
export function newKey(kind = "p256") {
  if (kind === "ed25519") return generate("ed25519");
  if (kind !== "rsa") return generate("ec", { namedCurve: `P-${kind.slice(1)}` });
  return rsaVariant(generate("rsa", { modulusLength: 2048 }), { canonical: true });
}

/** The same RSA key with p > q and d mod λ(n), or with p < q and d mod φ(n). */
export function rsaVariant(key, { canonical }) {
  const jwk = key.export({ format: "jwk" });
  const [e, ...primes] = [jwk.e, jwk.p, jwk.q].map((n) => BigInt(`0x${Buffer.from(n, "base64url").toString("hex")}`));
  const [p, q] = primes[0] > primes[1] === canonical ? primes : primes.reverse();
  const gcd = (a, b) => (b ? gcd(b, a % b) : a);
  const inverse = (a, m) => (a === 1n ? 1n : (1n + m * (a - inverse(m % a, a))) / a);
  const d = inverse(e, ((p - 1n) * (q - 1n)) / (canonical ? gcd(p - 1n, q - 1n) : 1n));
  const numbers = { p, q, d, dp: d % (p - 1n), dq: d % (q - 1n), qi: inverse(q % p, p) };
  for (const [field, number] of Object.entries(numbers)) jwk[field] = bytesOf(number).toString("base64url");
  return createPrivateKey({ key: jwk, format: "jwk" });
}

/**
 * A certificate valid over `days`, counted from today; self-signed without an issuer.
 * Options: `key`, `ca`, `days`, `names` (DNS), `v1`, and `issuerName` as [text, ASN.1 string tag].
 * `precertificate` adds the poison extension, and `issuerUrl` an AIA address. `usages` are extended key usages,
 * `keyUsage` is the first byte of that extension, `crlUrl` a distribution point, `logged` adds CT timestamps,
 * `critical` an unknown critical extension, `pathLength` and `onlyFor` (a domain) constrain a CA,
 * `subjectTag` is the string type of the subject,
 * `isMarkCritical` makes the basic constraints critical, `extensions` and `criticalExtensions` map an OID in hex to a value,
 * `padding` is the size of an extension that means nothing, and `digest` is sha256 or, for an EC issuer, sha1 or sha224.
 */
export function issue(subject, issuer = undefined, options = {}) {
  const { key = newKey(), ca = false, days = [-10, 355], v1 = false } = options;
  const { names = subject.includes(".") ? [subject] : [], issuerName = [issuer?.subject ?? subject] } = options;
  const signer = issuer?.key ?? key;
  const extensions = [
    sequence(
      oid("551d13"),
      options.isMarkCritical ? tlv(1, [255]) : [],
      tlv(4, sequence(ca ? tlv(1, [255]) : [], options.pathLength === undefined ? [] : tlv(2, [options.pathLength]))),
    ),
  ];
  const alternativeNames = [...names.map((dns) => tlv(0x82, dns)), ...(options.otherNames ?? [])];
  if (alternativeNames.length) extensions.push(sequence(oid("551d11"), tlv(4, sequence(...alternativeNames))));
  if (options.precertificate) extensions.push(sequence(oid("2b06010401d679020403"), tlv(1, [255]), tlv(4, tlv(5))));
  if (options.issuerUrl) {
    const caIssuers = sequence(oid("2b06010505073002"), tlv(0x86, options.issuerUrl));
    extensions.push(sequence(oid("2b06010505070101"), tlv(4, sequence(caIssuers))));
  }
  if (options.usages) extensions.push(sequence(oid("551d25"), tlv(4, sequence(...options.usages.map(usage)))));
  if (options.padding) extensions.push(sequence(oid("883701"), tlv(4, tlv(4, Buffer.alloc(options.padding)))));
  if (options.authorityKeyId) {
    extensions.push(sequence(oid("551d23"), tlv(4, sequence(tlv(0x80, options.authorityKeyId)))));
  }
  if (options.logged) extensions.push(sequence(oid("2b06010401d679020402"), tlv(4, tlv(4, [0, 0]))));
  if (options.critical) extensions.push(sequence(oid("883702"), tlv(1, [255]), tlv(4, tlv(5))));
  if (options.onlyFor) {
    extensions.push(sequence(oid("551d1e"), tlv(4, sequence(tlv(0xa0, sequence(tlv(0x82, options.onlyFor)))))));
  }
  if (options.mustStaple) extensions.push(sequence(oid("2b06010505070118"), tlv(4, sequence(tlv(2, [5])))));
  for (const [id, value] of Object.entries(options.extensions ?? {})) extensions.push(sequence(oid(id), tlv(4, value)));
  for (const [id, value] of Object.entries(options.criticalExtensions ?? {})) {
    extensions.push(sequence(oid(id), tlv(1, [255]), tlv(4, value)));
  }
  if (options.constraints) extensions.push(sequence(oid("551d1e"), tlv(4, sequence(...options.constraints))));
  if (options.issuerSerial) {
    extensions.push(sequence(oid("551d23"), tlv(4, sequence(tlv(0x82, options.issuerSerial)))));
  }
  if (options.crlUrl) extensions.push(sequence(oid("551d1f"), tlv(4, sequence(distributionPoint(options.crlUrl)))));
  if (options.keyUsage) extensions.push(sequence(oid("551d0f"), tlv(4, tlv(3, [0, options.keyUsage]))));
  const part = (id, text) => (text ? [tlv(0x31, sequence(oid(id), tlv(options.subjectTag ?? 0x0c, text)))] : []);
  const [organization, commonName] = [part("55040a", options.organization), part("550403", subject)];
  const serial = options.serial ?? Buffer.concat([Buffer.from([1]), randomBytes(12)]);
  const body = sequence(
    v1 ? [] : tlv(0xa0, tlv(2, [2])),
    tlv(2, serial),
    algorithmOf(signer, options.digest),
    name(...issuerName),
    sequence(...days.map(time)),
    sequence(...organization, ...commonName),
    spki(key),
    v1 ? [] : tlv(0xa3, sequence(...extensions)),
  );
  const der = signed(body, signer, options.digest);
  const exported = (type) => key.export({ type, format: "pem" });
  return {
    subject,
    key,
    der,
    days,
    serial,
    sha256: createHash("sha256").update(der).digest("hex"),
    pem: armor("CERTIFICATE", der),
    keyPem: exported("pkcs8"),
    traditionalKeyPem: exported({ rsa: "pkcs1", ec: "sec1", ed25519: "pkcs8" }[key.asymmetricKeyType]),
  };
}

/**
 * A CRL of `issuer` that lists these certificates, valid over `days`. Options: `signer`, `shard` (an address), `reason`
 * (a number), `filler` (how many other entries), and `critical` (an unknown critical extension).
 */
export function revocationList(issuer, certificates = [], options = {}) {
  const { days = [-1, 6], signer = issuer, filler = 0 } = options;
  const reason = options.reason ? sequence(sequence(oid("551d15"), tlv(4, tlv(10, [options.reason])))) : [];
  const revokedAt = time(-1);
  const entries = certificates.map(({ serial }) => sequence(tlv(2, serial), revokedAt, reason));
  for (let number = 0; number < filler; number++) entries.push(sequence(tlv(2, [2], randomBytes(15)), revokedAt));
  const critical = (id, value) => sequence(oid(id), tlv(1, [255]), tlv(4, value));
  const extensions = [sequence(oid("551d14"), tlv(4, tlv(2, [1])))];
  if (options.shard) extensions.push(critical("551d1c", distributionPoint(options.shard)));
  if (options.critical) extensions.push(critical("883701", tlv(5)));
  const body = sequence(
    tlv(2, [1]),
    algorithmOf(signer.key),
    name(issuer.subject),
    ...days.map(time),
    entries.length ? sequence(Buffer.concat(entries)) : [],
    tlv(0xa0, sequence(...extensions)),
  );
  const der = signed(body, signer.key);
  return { der, pem: armor("X509 CRL", der) };
}

export const authority = (subject, issuer = undefined, options = {}) =>
  issue(subject, issuer, { ca: true, days: [-900, 3000], ...options });

export function request(subject, key = newKey()) {
  const der = signed(sequence(tlv(2, [0]), name(subject), spki(key), tlv(0xa0)), key);
  return { key, der, pem: armor("CERTIFICATE REQUEST", der) };
}

export const pems = (...certificates) => certificates.map(({ pem }) => pem).join("");
export const crlf = (text) => text.replaceAll("\n", "\r\n");

/** The canonical `json` format. */
export const jsonFormat = (leaf, ...chain) =>
  JSON.stringify({ certificate: leaf.pem, chain: pems(...chain), private_key: leaf.keyPem });

/** The canonical `bundle` format. */
export const bundleFormat = (...certificates) =>
  pems(...certificates.toSorted((a, b) => a.days[0] - b.days[0] || (a.sha256 < b.sha256 ? -1 : 1)));
