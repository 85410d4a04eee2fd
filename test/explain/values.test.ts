import { createHash, randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { armor, authority, crlf, issue, newKey, pems, request } from "../support/pki.ts";
import { base64, changeOf, changesOf, explained, fixture, planOf } from "./support.ts";

const root = authority("Root");
const issuer = authority("Issuer", root);
const otherRoot = authority("Other Root");
const leaf = issue("www.example.test", issuer);
const renewal = issue("www.example.test", issuer, { key: leaf.key, days: [-1, 400] });
const api = issue("api.example.test", issuer);
const csr = request("www.example.test");
const P256_PARAMETERS = armor("EC PARAMETERS", Buffer.from("06082a8648ce3d030107", "hex"));
const hashOf = (text) => createHash("sha1").update(text.trim()).digest("hex");
const starting = (text) => expect.stringMatching(new RegExp(`^${text}`));
const encrypted = () => leaf.key.export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase: "sesame" });

describe("cosmetic", () => {
  test.each([
    ["line ends: LF -> CRLF", leaf.pem, crlf(leaf.pem)],
    ["final newline: present -> none", leaf.pem, leaf.pem.trim()],
    ["line width: 64 columns -> 76 columns", leaf.pem, armor("CERTIFICATE", leaf.der, 76)],
    ["blank lines: 1 -> 0", `${root.pem}\n${otherRoot.pem}`, pems(root, otherRoot)],
    ["stray spaces: none -> present", leaf.pem, leaf.pem.replaceAll("\n", " \n")],
    ["byte order mark: none -> present", leaf.pem, `\uFEFF${leaf.pem}`],
    ["comments: added", leaf.pem, `Issued by the portal\n${leaf.pem}`],
    ["comments: changed", `# Monday\n${leaf.pem}`, `Bag Attributes\n  localKeyID: 01\nsubject=CN = www\n${leaf.pem}`],
    ["order of the certificates", [root.pem, otherRoot.pem], [otherRoot.pem, root.pem]],
    ["order of the key and the certificates", leaf.pem + leaf.keyPem, leaf.keyPem + leaf.pem],
    ["duplicate certificates: 0 -> 1", pems(leaf, issuer), pems(leaf, issuer, issuer)],
    ["root only in the new value", pems(leaf, issuer), pems(leaf, issuer, root)],
    ["key encoding: PKCS#8 -> SEC1", leaf.keyPem, leaf.traditionalKeyPem],
    ["key encoding: EC parameters, SEC1 -> SEC1", P256_PARAMETERS + leaf.traditionalKeyPem, leaf.traditionalKeyPem],
    ["re-signed request: the same content under a new signature", csr.pem, request("www.example.test", csr.key).pem],
    ["line ends: LF -> CRLF", base64(root.pem), base64(crlf(root.pem))],
    ["line breaks in the base64", base64(root.pem), `${base64(root.pem)}\n`],
    [
      "layout of the JSON or YAML: spacing, quoting or key order",
      JSON.stringify({ a: root.pem }),
      JSON.stringify({ a: root.pem }, null, 2),
    ],
  ])("says exactly: %s", async (detail, before, after) => {
    expect(await changeOf(before, after)).toBe(`cosmetic: ${detail}`);
  });

  test("its fix is `init`", async () => {
    const [{ fix }] = (await explained(planOf({ pem: leaf.pem }, { pem: crlf(leaf.pem) }))).changes;
    expect(fix).toContain("`certcanon init`");
  });

  test("a chain that moves into the body changes neither attribute's meaning", async () => {
    const moved = "cosmetic: chain inside the body of the new value";
    const before = { body: leaf.pem, chain: issuer.pem };
    expect(await changesOf(before, { body: pems(leaf, issuer), chain: "" })).toEqual({ body: moved, chain: moved });
    expect(await changesOf(before, { ...before, body: pems(leaf, issuer) })).toEqual({ body: moved });
    expect(await changesOf(before, { ...before, chain: pems(leaf, issuer) })).toEqual({
      chain: "cosmetic: leaf repeated in the chain of the new value",
    });
  });

  test("a key is opened with the password beside it, whatever that is called", async () => {
    expect(await changesOf({ key: encrypted(), pin: "sesame" }, { key: encrypted(), pin: "sesame" })).toEqual({
      key: "cosmetic: key encoding: the same key in other encrypted PKCS#8 bytes",
    });
  });

  test("a YAML document is compared field by field", async () => {
    const values = (pem, replicas) =>
      `replicas: ${replicas}\ntls:\n  ca: ${base64(pem)}\n  crt: |\n${leaf.pem.replace(/^/gm, "    ")}`;
    expect(await changesOf({ values: [values(root.pem, 2)] }, { values: [values(root.pem, 3)] })).toEqual({});
    expect(await changesOf({ values: [values(root.pem, 2)] }, { values: [values(crlf(root.pem), 2)] })).toEqual({
      "values#tls.ca": "cosmetic: line ends: LF -> CRLF",
    });
  });
});

describe("rotation", () => {
  test("names the serial, dates, names, issuer and key", async () => {
    const names = ["www.example.test", "shop.example.test"];
    const moved = issue("www.example.test", otherRoot, { names, days: [-1, 90], key: newKey("p384") });
    expect(await changeOf(leaf.pem, moved.pem)).toMatch(
      /^rotation: .*serial 01\w+ -> 01.*valid from .*expires .*names added: shop.example.test; issuer "CN=Issuer" -> "CN=Other Root"; new key: EC P-256 -> EC P-384$/,
    );
    expect(await changeOf(leaf.pem, renewal.pem)).toMatch(/same key$/);
  });

  test.each([
    ['adds "CN=Other Root"', root.pem, pems(root, otherRoot)],
    ['removes "CN=Root"', pems(root, issuer), issuer.pem],
    ['adds "CN=Other Root"', pems(leaf, issuer), pems(leaf, issuer, otherRoot)],
    ["new key", leaf.keyPem, api.keyPem],
    ['new request for "CN=api.example.test"', csr.pem, request("api.example.test", csr.key).pem],
  ])("%s", async (detail, before, after) => {
    expect(await changeOf(before, after)).toEqual(starting(`rotation: ${detail}`));
  });

  test("takes in a key that is only written again along with it", async () => {
    const changes = await changesOf(
      { crt: leaf.pem, key: leaf.keyPem },
      { crt: renewal.pem, key: leaf.traditionalKeyPem },
    );
    expect(changes).toEqual({
      crt: starting("rotation: new certificate"),
      key: starting("rotation: the same material"),
    });
  });

  test("material that trades places has really changed", async () => {
    const swapped = { a: starting("regression: different_names"), b: starting("regression: different_names") };
    const rotated = { a: starting("rotation"), b: starting("rotation") };
    expect(await changesOf({ a: leaf.pem, b: api.pem }, { a: api.pem, b: leaf.pem })).toEqual(swapped);
    const [before, after] = [
      { a: root.pem, b: issuer.pem },
      { a: issuer.pem, b: root.pem },
    ];
    expect(await changesOf({ ...before, leaf: leaf.pem }, { ...after, leaf: leaf.pem })).toEqual(rotated);
    const sites = (first, second) => ({
      site: [
        { host: "www", pem: first.pem },
        { host: "api", pem: second.pem },
      ],
    });
    expect(await changesOf(sites(leaf, api), sites(api, leaf))).toEqual({
      "site[0].pem": swapped.a,
      "site[1].pem": swapped.b,
    });
  });
});

describe("blocks", () => {
  test("are matched by name and judged apart", async () => {
    const before = {
      tls: [
        { name: "www", pem: leaf.pem },
        { name: "api", pem: api.pem },
      ],
    };
    const after = {
      tls: [
        { name: "new", pem: root.pem },
        { name: "api", pem: crlf(api.pem) },
        { name: "www", pem: renewal.pem },
      ],
    };
    expect(await changesOf(before, after)).toEqual({
      'tls["www"].pem': starting("rotation: new certificate"),
      'tls["api"].pem': starting("cosmetic"),
      "tls[0].pem": starting("rotation: adds"),
    });
  });

  test("with no name are compared as one list", async () => {
    const anchors = (...all) => ({ store: [{ anchor: all.map(({ pem }) => ({ pem })) }] });
    expect(await changesOf(anchors(root, otherRoot), anchors(otherRoot, root))).toEqual({
      "store[0].anchor[*].pem": "cosmetic: order of the certificates",
    });
  });

  test("a PFX whose password is not in the plan is unknown", async () => {
    const plan = fixture("azure-re-export");
    const { before, after } = plan.resource_changes[0].change;
    for (const block of [...before.ssl_certificate, ...after.ssl_certificate]) block.password = "wrong";
    expect((await explained(plan)).changes).toMatchObject([
      { verdict: "unknown", details: [expect.stringContaining("locked")] },
    ]);
  });
});

describe("unknown", () => {
  test.each([
    ["only a hash of the old value$", { private_key: hashOf(leaf.keyPem) }, { private_key: hashOf(api.keyPem) }],
    ["only a hash of the old value$", { body: hashOf(leaf.pem) }, { body: renewal.pem }],
    ["which matches the new text", { body: hashOf(leaf.pem) }, { body: crlf(leaf.pem) }],
    [
      "write-only",
      { private_key_wo: null, private_key_wo_version: 1 },
      { private_key_wo: null, private_key_wo_version: 2 },
    ],
    ["write-only", { private_key: leaf.keyPem }, { private_key: null, private_key_wo_version: "1" }],
    ["no old value", { body: leaf.pem, key: null }, { body: leaf.pem, key: leaf.keyPem }],
    ["damaged", { body: leaf.pem.slice(0, 200) }, { body: leaf.pem }],
    ["no readable material", { body: "(redacted)" }, { body: leaf.pem }],
    ["other text", { script: `cat <<END\n${leaf.pem}END\nstart` }, { script: `cat <<END\n${leaf.pem}END\nstop` }],
    ["other text", { body: leaf.pem }, { body: leaf.pem + armor("DH PARAMETERS", randomBytes(99)) }],
  ])("%s", async (reason, before, after) => {
    const verdicts = Object.values(await changesOf(before, after));
    expect(verdicts).not.toEqual([]);
    for (const verdict of verdicts) expect(verdict).toEqual(starting(`unknown: .*${reason}`));
  });
});

test.each([
  ["tags beside a certificate", { pem: leaf.pem, tags: { a: "1" } }, { pem: leaf.pem, tags: { a: "2" } }],
  ["a large archive", { zip: "UEsD".repeat(2e6) }, { zip: "UEsD".repeat(2e6 + 1) }],
  ["a commit hash", { ref: hashOf("a") }, { ref: hashOf("b") }],
  ["a certificate's id", { certificate: "projects/a/certs/1" }, { certificate: "projects/a/certs/2" }],
  ["a write-only password", { password_wo_version: 1 }, { password_wo_version: 2 }],
  [
    "a token that starts like DER",
    { token: base64(`0${"\x02a".repeat(40)}`) },
    { token: base64(`0${"\x02b".repeat(40)}`) },
  ],
  [
    "an SSH key",
    { key: armor("OPENSSH PRIVATE KEY", randomBytes(99)) },
    { key: armor("OPENSSH PRIVATE KEY", randomBytes(99)) },
  ],
])("nothing is said of %s", async (_, before, after) => {
  expect(await changesOf(before, after)).toEqual({});
});

describe("whole resources", () => {
  const instance = (index, action, before, after) => ({
    address: `example.this["${index}"]`,
    type: "example",
    name: "this",
    index,
    change: { actions: [action], before, after },
  });
  const swap = (from, to, pem = crlf(leaf.pem)) => ({
    resource_changes: [instance(from, "delete", { pem: leaf.pem }, null), instance(to, "create", null, { pem })],
  });

  test("that come or go get no verdict", async () => {
    expect(await explained(swap("a", "b", api.pem))).toEqual({
      changes: [],
      created: ['example.this["b"]'],
      deleted: ['example.this["a"]'],
    });
  });

  test("keyed by a hash are one replacement", async () => {
    expect((await explained(swap(hashOf("a"), hashOf("b")))).changes).toMatchObject([
      { action: "replace", verdict: "cosmetic" },
    ]);
  });

  test("leave outputs to be explained when no resource is", async () => {
    const output_changes = { ca: { actions: ["update"], before: root.pem, after: crlf(root.pem) } };
    expect((await explained({ resource_changes: [], output_changes })).changes).toMatchObject([
      { address: "output.ca", verdict: "cosmetic" },
    ]);
  });

  test("are said to have drifted when the service rewrote a value", async () => {
    const plan = planOf({ pem: leaf.pem }, { pem: crlf(leaf.pem) });
    const resource_drift = planOf({ pem: crlf(leaf.pem) }, { pem: leaf.pem }).resource_changes;
    expect((await explained({ ...plan, resource_drift })).changes[0].details.at(-1)).toMatch(
      /the service or another writer/,
    );
  });
});
