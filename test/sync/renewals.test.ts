// Renewals that are worse than the stored certificate, and ordinary ones that must pass.
import { generateKeyPairSync } from "node:crypto";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findRegressions } from "../../src/sync/guards/regressions.ts";
import { materialOf } from "../canon/support.ts";
import { armor, authority, bundleFormat, DAY, issue, jsonFormat, newKey, pems, TODAY, tlv } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const HOST = "www.example.test";
const current = site(100, { usages: ["server", "client"] });
const storing = (stored, sync = {}) => project(sync, { "store/shop": stored });
const serving = (sync = {}) => storing(jsonFormat(current, issuing), sync);
const setOf = (leaf, ...chain) => pems(leaf, ...chain) + leaf.keyPem;
const from = (issuer, options = {}) => issue(HOST, issuer, { days: [-1, 89], ...options });
const rsa = (modulusLength) => generateKeyPairSync("rsa", { modulusLength }).privateKey;

const otherRoot = authority("Other Root");
const otherCa = authority("Other CA", otherRoot);
const temporary = from(authority("cert-manager.local"));

const lastCa = authority("Last CA", root, { pathLength: 0 });
const subCa = authority("Sub CA", lastCa);

/** A leaf and its chain, under a new CA with these options. */
function under(options) {
  const ca = authority("New CA", root, options);
  return [from(ca), ca];
}

/** Makes these roots public, as NODE_EXTRA_CA_CERTS does. */
function trusting(shop, ...roots) {
  vi.stubEnv("NODE_EXTRA_CA_CERTS", shop.put({ "roots.pem": pems(...roots) }).path("roots.pem"));
  onTestFinished(() => vi.unstubAllEnvs());
  return shop;
}

async function warningsOfWrite(shop) {
  const { status, events } = await shop.sync();
  expect([status, events("written").length > 0]).toEqual([0, true]);
  return events("warning");
}

describe.each([
  ["root that Node trusts", [from(otherCa), otherCa]],
  ["self-signed", [from(undefined)]],
  ["weak key", [from(issuing, { key: rsa(1024) }), issuing]],
  ["weak signature", [from(issuing, { digest: "sha1" }), issuing]],
  ["serverAuth", [from(issuing, { usages: ["client"] }), issuing]],
  ["usage serverAuth", [from(issuing, { usages: ["any"] }), issuing]],
  ["EC P-192", [from(issuing, { key: newKey("p192") }), issuing]],
  ["secp256k1", [from(issuing, { key: generateKeyPairSync("ec", { namedCurve: "secp256k1" }).privateKey }), issuing]],
  ["no key usage", [from(issuing, { keyUsage: 0x02 }), issuing]],
  ["no key usage that TLS needs", [from(issuing, { keyUsage: 0x20 }), issuing]],
  ["digitalSignature", [from(issuing, { key: newKey("rsa"), keyUsage: 0x20 }), issuing]],
  ["IP address only as a DNS name", [from(issuing, { names: [HOST, "10.0.0.5"] }), issuing]],
  ["marked as a CA", [from(issuing, { ca: true }), issuing]],
  ["critical extension", [from(issuing, { critical: true }), issuing]],
  ["may not sign", under({ keyUsage: 0x80 })],
  ["may not issue for servers", under({ usages: ["email"] })],
  ["may not issue for its names", under({ onlyFor: "example.org" })],
  ["Netscape", [from(issuing, { extensions: { "6086480186f8420101": tlv(3, [5, 0xa0]) } }), issuing]],
  ["no subject", [issue("", issuing, { names: [HOST], days: [-1, 89] }), issuing]],
  ["own subject", [issue(issuing.subject, issuing, { names: [HOST], days: [-1, 89] }), issuing]],
  ["policy", under({ extensions: { "551d24": tlv(0x30, tlv(0x80, [0])) } })],
  ["another serial number", [from(issuing, { issuerSerial: otherCa.serial }), issuing]],
  ["no further CA", [from(subCa), subCa, lastCa]],
  ["no alternative name", [from(issuing, { names: [] }), issuing]],
])("downgrade: %s", (words, worse) => {
  test("is refused, until it is allowed", async () => {
    const shop = trusting(serving(), root).drop(setOf(...worse));
    expect(await shop.refuses("downgrade")).toContain(words);
    expect(await shop.configure({ allow: ["downgrade"] }).writes()).toMatchObject([{ lifted: ["downgrade"] }]);
  });

  test("is mended by an older certificate", async () => {
    const shop = trusting(storing(jsonFormat(...worse)), root).drop(combined(current));
    await shop.writes();
    expect(shop.read()).toBe(jsonFormat(current, issuing));
  });
});

test("cert-manager's temporary certificate gives way to a backdated one, and never replaces it", async () => {
  const shop = storing(jsonFormat(temporary)).drop(combined(current));
  expect(await warningsOfWrite(shop)).toEqual([]);
  await shop.drop(setOf(temporary)).refuses("downgrade");
});

test("a staging CA is seen in a split set, and a missing chain is not taken for one", async () => {
  const to = ["certificate", "chain", "private_key"].map((format) => ({ secret: `store:${format}`, format }));
  const shop = trusting(project({ to }), root);
  await shop.drop(combined(current)).writes();
  await shop.drop(setOf(from(otherCa), otherCa)).refuses("downgrade");
  await shop.drop(setOf(from(issuing))).refuses("chain_incomplete");
});

test("in place, the CAs in a field that is not ours show a staging CA", async () => {
  const value = (ca, start) => {
    const leaf = from(ca, { days: [start, 80] });
    return JSON.stringify({ crt: leaf.pem, key: leaf.keyPem, ca: ca.pem });
  };
  const to = [{ secret: "store:shop", fields: { crt: "certificate", key: "private_key" } }];
  const shop = trusting(storing(value(issuing, -9), { from: ["store:shop#crt", "store:shop#key"], to }), root);
  await shop.sync();
  expect(await warningsOfWrite(shop.put({ "store/shop": value(authority("Next CA", root), -5) }))).toEqual([]);
  const { events } = await shop.put({ "store/shop": value(otherCa, -1) }).sync();
  expect(events("refused")).toMatchObject([{ code: "downgrade" }]);
});

test("a public leaf that is stored alone is known by its CT timestamps", async () => {
  const staging = authority("(STAGING) Ersatz E1", otherRoot);
  const logged = (issuer, start) => setOf(from(issuer, { logged: true, days: [start, 80] }), issuer);
  const shop = project({ to: [{ secret: "store:shop", format: "certificate" }] });
  await shop.drop(logged(staging, -8)).writes();
  await shop.drop(logged(issuing, -9)).writes();
  await shop.drop(logged(staging, -2)).refuses("downgrade");
  await shop.drop(setOf(from(otherCa), otherCa)).refuses("downgrade");
  await shop.drop(logged(otherCa, -1)).writes();
});

test("a renewal does not move to a root that has expired", async () => {
  const ended = authority("Ended Root", undefined, { days: [-900, -3] });
  const ca = authority("New CA", ended);
  expect(
    await serving()
      .drop(setOf(from(ca), ca, ended))
      .refuses("expired"),
  ).toContain("Ended Root");
});

test("a chain must reach the root that came with it, and have no damaged CA", async () => {
  const damaged = ({ der }) =>
    armor("CERTIFICATE", Buffer.concat([der.subarray(0, -1), Buffer.from([der.at(-1) ^ 1])]));
  const shop = serving();
  expect(await shop.drop(setOf(from(subCa), subCa, root)).refuses("chain_incomplete")).toContain("Last CA");
  expect(await shop.drop(setOf(from(lastCa), root) + damaged(lastCa)).refuses("chain_incomplete")).toContain("damaged");
  expect(await shop.drop(setOf(current) + damaged(issuing)).refuses("chain_incomplete")).toContain("damaged");
});

test("another site's leaf is refused although both list localhost", async () => {
  const withLocalhost = (name, start) => issue(name, issuing, { names: [name, "localhost"], days: [start, 80] });
  const shop = storing(jsonFormat(withLocalhost(HOST, -9), issuing));
  await shop.drop(setOf(withLocalhost("billing.example.test", -1), issuing)).refuses("different_names");
  await shop.drop(setOf(from(issuing), issuing)).writes();
});

test("a staging CA does not follow a private one", async () => {
  const staging = authority("(STAGING) Ersatz E1", otherRoot);
  expect(
    await serving()
      .drop(setOf(from(staging), staging))
      .refuses("downgrade"),
  ).toContain("staging CA");
});

test("a renewal may end before the stored leaf, but is not in its own last hours", async () => {
  const now = (Date.now() - TODAY) / DAY;
  const shop = serving();
  expect(await shop.drop(setOf(from(issuing, { days: [-30, now + 0.01] }), issuing)).refuses("downgrade")).toContain(
    "expires at",
  );
  const ending = authority("Ending CA", root, { days: [-900, now + 0.1] });
  expect(await shop.drop(setOf(from(ending), ending)).refuses("downgrade")).toContain("Ending CA");
  await shop.drop(setOf(from(issuing, { days: [now - 0.001, now + 0.007] }), issuing)).refuses("downgrade");
  await shop.drop(setOf(from(issuing, { days: [now - 0.01, now + 0.1] }), issuing)).writes();
});

test("a client's certificate is not replaced by one for servers only", async () => {
  const shop = project({ to: [{ secret: "store:client", fields: { pem: "combined" } }] });
  await shop.drop(setOf(from(issuing, { usages: ["client"], days: [-9, 80] }), issuing)).writes();
  expect(await shop.drop(setOf(from(issuing, { usages: ["server"] }), issuing)).refuses("downgrade")).toContain(
    "clientAuth",
  );
  await shop.drop(setOf(from(issuing, { usages: ["server", "client"] }), issuing)).writes();
});

test("a leaf that joins a bundle of CAs is named once", async () => {
  const shop = storing(root.pem, { kind: "bundle" });
  expect(await warningsOfWrite(shop.drop(pems(root, current)))).toMatchObject([
    { code: "leaf_in_bundle", msg: expect.stringContaining(HOST) },
  ]);
  expect(await warningsOfWrite(shop.drop(pems(root, current, otherRoot)))).toEqual([]);
});

test("a damaged copy of a bundle's CA does not replace it", async () => {
  const der = Buffer.from(otherRoot.der);
  der[der.indexOf("Other Root")] ^= 1;
  const shop = storing(bundleFormat(root, otherRoot), { kind: "bundle" }).drop(root.pem + armor("CERTIFICATE", der));
  expect(await shop.refuses("would_shrink")).toContain("damaged copy");
});

test("a renewal must bring the upper intermediate too, and one that is valid by now", async () => {
  const lower = authority("Example Lower CA", issuing);
  const shop = storing(jsonFormat(from(lower, { days: [-50, 40] }), lower, issuing));
  expect(await shop.drop(setOf(from(lower), lower)).refuses("chain_incomplete")).toContain(issuing.subject);
  const sibling = authority("Other Lower CA", issuing);
  expect(await shop.drop(setOf(from(sibling), sibling)).refuses("chain_incomplete")).toContain(issuing.subject);
  const early = authority("Early CA", root, { days: [3, 900] });
  await shop.drop(setOf(from(early), early)).refuses("not_yet_valid");
  await shop.drop(setOf(from(lower), lower, issuing)).writes();
});

describe("an ordinary renewal passes", () => {
  const nextCa = authority("Example Issuing CA 2", root);
  const crossSign = authority(otherRoot.subject, root, { key: otherRoot.key });
  const sameName = authority(root.subject);
  const underSameName = authority("Example Issuing CA 3", sameName);

  test.each([
    ["another intermediate", [from(nextCa), nextCa], [root], []],
    [
      "a constrained CA",
      under({ onlyFor: "example.test", pathLength: 0, keyUsage: 0x06, usages: ["server"] }),
      [root],
      ["usage_dropped"],
    ],
    ["another public root", [from(otherCa), otherCa], [root, otherRoot], ["root_changed"]],
    ["a new root that the old one cross-signed", [from(otherCa), otherCa, crossSign], [root], []],
    ["another private root", [from(otherCa), otherCa], [], ["root_changed"]],
    ["a private root of the same name", [from(underSameName), underSameName, sameName], [], ["root_changed"]],
    ["no clientAuth", [from(issuing, { usages: ["server"] }), issuing], [root], ["usage_dropped"]],
  ])("with %s", async (_, renewal, roots, codes) => {
    const warnings = await warningsOfWrite(trusting(serving(), ...roots).drop(setOf(...renewal)));
    expect(warnings.map(({ code }) => code)).toEqual(codes);
  });

  test("to a private root in `trust`", async () => {
    const shop = trusting(serving({ trust: "drops:root" }), root).put({ "drops/root": otherRoot.pem });
    await shop.drop(setOf(from(otherCa), otherCa)).writes();
  });

  test("when it is as poor as the stored one, but not when it is older too", async () => {
    const poor = (start) => from(undefined, { days: [start, 90], names: [], usages: ["client"] });
    const shop = storing(jsonFormat(poor(-20)));
    await shop.drop(setOf(poor(-10))).writes();
    await shop.drop(setOf(poor(-15))).refuses("older_than_stored");
  });
});

test("the stored key type stays when the other twin is renewed, and goes when its twin does", async () => {
  const twin = site(100, { key: newKey("rsa") });
  const renewed = site(1);
  const shop = storing(jsonFormat(twin, issuing)).drop({ rsa: combined(twin), ec: combined(renewed) });
  await shop.idles();
  await shop.drop(combined(renewed)).writes();
  expect(shop.read()).toBe(jsonFormat(renewed, issuing));
});

describe("includeRoot and a cross-sign", () => {
  const crossSign = authority(root.subject, otherRoot, { key: root.key });
  const to = [{ secret: "store:shop", includeRoot: true }];
  const drop = setOf(from(issuing), issuing, crossSign, root);

  test("a stored one is not dropped in silence", async () => {
    const shop = storing(jsonFormat(current, issuing, crossSign), { to }).drop(drop);
    expect(await shop.refuses("chain_incomplete")).toContain("cross-signed");
    await shop.drop(drop + otherRoot.pem).writes();
    expect(JSON.parse(shop.read()).chain).toBe(pems(issuing, crossSign, otherRoot));
  });

  test("a first write names it", async () => {
    expect(await warningsOfWrite(project({ to }).drop(drop))).toMatchObject([{ code: "cross_sign_dropped" }]);
  });
});

test("another writer's CA field that no longer fits is named", async () => {
  const stored = JSON.stringify({ crt: pems(current, issuing), key: current.keyPem, "ca.crt": root.pem });
  const shop = storing(stored, { to: [{ secret: "store:shop", fields: { crt: "fullchain", key: "private_key" } }] });
  expect(await warningsOfWrite(shop.drop(combined(site(50))))).toEqual([]);
  expect(await warningsOfWrite(shop.drop(setOf(from(otherCa), otherCa)))).toMatchObject([
    { code: "root_changed" },
    { code: "stale_ca_field", msg: expect.stringContaining('"ca.crt"') },
  ]);
});

test("a bundle does not lose all its CAs, unless they are reissued or denied", async () => {
  const bundle = () => storing(bundleFormat(root), { kind: "bundle" });
  expect(await bundle().drop(otherRoot.pem).refuses("would_shrink")).toContain("none of its CAs");
  await bundle()
    .drop(authority(root.subject, undefined, { key: root.key }).pem)
    .writes();
  await bundle()
    .configure({ kind: "bundle" }, { denyKeys: [root.sha256] })
    .drop(otherRoot.pem)
    .writes();
});

test("a certificate's hash denies its key, in a renewal too", async () => {
  const shop = serving().configure({}, { denyKeys: [current.sha256] });
  await shop.drop(combined(current)).refuses("key_denied");
  await shop.drop(combined(site(1, { key: current.key }))).refuses("key_denied", "--only", "shop", "--force");
  await shop.drop(combined(site(200))).writes();
});

test.each([
  ["certificate", combined(current), combined(site(1)), []],
  ["certificate", combined(current), combined(site(200)), ["older_than_stored"]],
  ["certificate", combined(current), site(1).pem, ["chain_incomplete", "would_lose_key"]],
  ["bundle", root.pem, otherRoot.pem, ["would_shrink"]],
  ["bundle", root.pem, "<html>", ["no_material"]],
])("two values of kind %s are compared without a config (%#)", async (kind, before, after, codes) => {
  const options = { kind, secret: "the old value", now: Date.now() };
  const regressions = findRegressions(await materialOf(before), await materialOf(after), options);
  expect(regressions.map(({ code }) => code)).toEqual(codes);
});

describe("a new chain whose topmost issuer is not at hand", () => {
  function below(name) {
    const upper = authority(name, root);
    const lower = authority("Lower CA", upper);
    return { upper, lower, leaf: from(lower) };
  }

  test.each(["Example Policy CA 2", "Example Intermediate G2", "Example Authority G2"])(
    "is refused until %s comes too",
    async (name) => {
      const { upper, lower, leaf } = below(name);
      const shop = serving().drop(setOf(leaf, lower));
      expect(await shop.refuses("chain_incomplete")).toContain(name);
      expect(await warningsOfWrite(shop.drop(setOf(leaf, lower, upper)))).not.toMatchObject([{ code: "root_changed" }]);
    },
  );

  test("passes where no name says what a root is, and the warning says that it may be none", async () => {
    const { lower, leaf } = below("Example Authority G2");
    const storedCa = authority("Stored CA", authority("Example Authority G1"));
    const shop = storing(jsonFormat(issue(HOST, storedCa, { days: [-50, 40] }), storedCa));
    const warnings = await warningsOfWrite(shop.drop(setOf(leaf, lower)));
    expect(warnings.find(({ code }) => code === "root_changed").msg).toContain("if it is an intermediate");
  });

  test("passes where the stored chain ends at the same CA", async () => {
    const { upper, lower, leaf } = below("Example Policy CA 2");
    const sibling = authority("Sibling CA", upper);
    const shop = storing(jsonFormat(issue(HOST, sibling, { days: [-50, 40] }), sibling));
    expect(await warningsOfWrite(shop.drop(setOf(leaf, lower)))).toEqual([]);
  });
});

test.each([
  "api.example.test,cdn.example.test",
  "https://api.example.test",
  "api.example.test:443",
  "api.example.test.",
])("a stored name that survives only as %s is a downgrade", async (garbled) => {
  const stored = site(100, { names: [HOST, "api.example.test"] });
  const shop = storing(jsonFormat(stored, issuing)).drop(setOf(from(issuing, { names: [HOST, garbled] }), issuing));
  expect(await shop.refuses("downgrade")).toContain("malformed name");
});

test("a usage that only the new chain takes away is named", async () => {
  const ca = authority("Server CA", root, { usages: ["server"] });
  const shop = serving().drop(setOf(from(ca, { usages: ["server", "client"] }), ca));
  expect(await warningsOfWrite(shop)).toMatchObject([
    { code: "usage_dropped", msg: expect.stringContaining("clientAuth") },
  ]);
});

describe("another issue of the stored intermediate", () => {
  const endingAt = (day) => authority(issuing.subject, root, { key: issuing.key, days: [-900, day] });

  test.each([current, from(issuing)])("is refused if it would end before the leaf", async (leaf) => {
    expect(
      await serving()
        .drop(setOf(leaf, endingAt(3)))
        .refuses("downgrade"),
    ).toContain("expires first");
  });

  test("is not chosen where the leaf names the first", async () => {
    const leaf = from(issuing, { issuerSerial: issuing.serial });
    const shop = serving().drop(setOf(leaf, endingAt(9000), issuing));
    await shop.writes();
    expect(shop.read()).toBe(jsonFormat(leaf, issuing));
  });

  test("is refused if it is self-signed, which would leave no chain", async () => {
    const copy = authority(issuing.subject, undefined, { key: issuing.key });
    await serving()
      .drop(setOf(from(issuing), copy))
      .refuses("chain_incomplete");
  });

  test("passes if it outlasts the leaf", async () => {
    const shop = serving().drop(setOf(from(issuing, { usages: ["server", "client"] }), endingAt(500)));
    expect(await warningsOfWrite(shop)).toEqual([]);
  });
});

test("a leaf that the root issued is not replaced by one that lacks its intermediate", async () => {
  const shop = storing(jsonFormat(issue(HOST, root, { days: [-50, 40] }))).drop(setOf(from(issuing)));
  expect(await shop.refuses("chain_incomplete")).toContain("came without its issuer");
});

test("a renewal that newly demands stapling says so", async () => {
  const shop = serving().drop(setOf(from(issuing, { mustStaple: true }), issuing));
  expect((await shop.writes())[0].findings).toContain("must_staple");
});

test("a new organization under the same names is logged as a change", async () => {
  const shop = serving().drop(setOf(from(issuing, { organization: "dev" }), issuing));
  const [{ msg, changes }] = await shop.writes();
  expect(changes.subject).toEqual({ from: `CN=${HOST}`, to: `CN=${HOST}, O=dev` });
  expect(msg).toContain(`the subject was CN=${HOST}.`);
});

describe("a stored leaf that names its issuer's key", () => {
  const stored = issue(HOST, root, { days: [-50, 40], authorityKeyId: "one" });

  test("is not replaced by one that does not", async () => {
    const shop = storing(jsonFormat(stored)).drop(setOf(from(root)));
    expect(await shop.refuses("downgrade")).toContain("no authority key identifier");
  });

  test.each([
    ["one", root, ["chain_missing"]],
    ["two", authority(root.subject), ["chain_missing", "root_changed"]],
  ])("shows whether a root that is not at hand has changed: %s", async (authorityKeyId, issuer, codes) => {
    const warnings = await warningsOfWrite(storing(jsonFormat(stored)).drop(setOf(from(issuer, { authorityKeyId }))));
    expect(warnings.map(({ code }) => code)).toEqual(codes);
  });
});
