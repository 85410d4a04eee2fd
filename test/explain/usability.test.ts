import { describe, expect, test } from "vitest";
import { reportAsJson, reportAsText } from "../../src/explain/report/report.ts";
import { armor, authority, crlf, issue, pems } from "../support/pki.ts";
import { base64, changeOf, changesOf, explained, planOf } from "./support.ts";

const root = authority("Root");
const issuer = authority("Issuer", root);
const otherRoot = authority("Other Root");
const otherIssuer = authority("Other Issuer", otherRoot);
const leaf = issue("www.example.test", issuer);

describe("a list of CAs beside a leaf", () => {
  const verdictOn = async (name, before, after) =>
    (await changesOf({ cert: leaf.pem, [name]: before }, { cert: leaf.pem, [name]: after }))[name];

  test.each(["client_ca", "ca", "trust_chain"])("really changes when %s loses or gains the root", async (name) => {
    expect(await verdictOn(name, pems(issuer, root), issuer.pem)).toMatch(/^rotation: removes "CN=Root"/);
    expect(await verdictOn(name, issuer.pem, pems(issuer, root))).toMatch(/^rotation: adds "CN=Root"/);
  });

  test("is its chain only if it is named so and leads up from it", async () => {
    expect(await verdictOn("certificate_chain", pems(issuer, root), issuer.pem)).toBe(
      "cosmetic: root only in the old value",
    );
    expect(await verdictOn("certificate_chain", pems(otherIssuer, otherRoot), otherIssuer.pem)).toMatch(/^rotation/);
  });

  test("does not make up for an issuer that leaves the body", async () => {
    const changes = await changesOf(
      { cert: pems(leaf, issuer), client_ca: issuer.pem },
      { cert: leaf.pem, client_ca: issuer.pem },
    );
    expect(changes.cert).toMatch(/^regression: chain_incomplete.*removes "CN=Issuer"/);
  });
});

describe("a mark of distrust", () => {
  // What `openssl x509 -addreject serverAuth -trustout` appends.
  const REJECT = Buffer.from("300ca00a06082b06010505070301", "hex");
  const rejected = ({ der }) => armor("TRUSTED CERTIFICATE", Buffer.concat([der, REJECT]));

  test("is a real change when it comes, goes or moves", async () => {
    expect(await changeOf(root.pem, rejected(root))).toMatch(/^rotation: .*"CN=Root".*distrust is added$/);
    expect(await changeOf(rejected(root), root.pem)).toMatch(/^rotation: .*distrust is removed$/);
    expect(await changeOf(rejected(root) + otherRoot.pem, root.pem + rejected(otherRoot))).toMatch(
      /^rotation: .*"CN=Other Root"/,
    );
  });

  test("is none when it stays", async () => {
    expect(await changeOf(rejected(root), crlf(rejected(root)))).toBe("cosmetic: line ends: LF -> CRLF");
  });
});

describe("the same material in a value that may not work", () => {
  const encrypted = (type) => leaf.key.export({ type, format: "pem", cipher: "aes-128-cbc", passphrase: "sesame" });
  const chain = pems(leaf, issuer);

  test.each([
    ["order of the certificates", "leaf is no longer first", chain, pems(issuer, leaf)],
    ["line breaks: whole -> literal \\n", "line breaks are broken", chain, chain.replaceAll("\n", "\\n")],
    ["line breaks: whole -> spaces", "line breaks are broken", chain, chain.replaceAll("\n", " ")],
    ["line breaks: whole -> missing", "line breaks are broken", chain, chain.replaceAll("\n", "")],
    ["line breaks: whole -> missing between blocks", "line breaks are broken", chain, leaf.pem.trim() + issuer.pem],
    ["key encoding: encrypted PKCS#8 -> PKCS#8", "no longer encrypted", encrypted("pkcs8"), leaf.keyPem],
    ["key encoding: encrypted SEC1 -> SEC1", "no longer encrypted", encrypted("sec1"), leaf.traditionalKeyPem],
    ["key encoding: PKCS#8 -> encrypted PKCS#8", "now encrypted", leaf.keyPem, encrypted("pkcs8")],
    ["form: PEM -> base64 of binary", "another form", root.pem, base64(root.der)],
  ])("%s is cosmetic, with a warning", async (detail, warning, before, after) => {
    const plan = planOf({ value: before, password: "sesame" }, { value: after, password: "sesame" });
    expect((await explained(plan)).changes).toMatchObject([
      {
        verdict: "cosmetic",
        details: [detail, expect.stringMatching(`^warning: .*${warning}`)],
        fix: expect.stringContaining("may not be usable"),
      },
    ]);
  });

  test("a repair gets no warning", async () => {
    expect(await changeOf(pems(issuer, leaf), chain)).toBe("cosmetic: order of the certificates");
    expect(await changeOf(chain.replaceAll("\n", "\\n"), chain)).toBe("cosmetic: line breaks: literal \\n -> whole");
  });

  test("a rotation is warned of too", async () => {
    expect(await changeOf(chain, pems(issuer, issue("www.example.test", issuer)))).toMatch(
      /^rotation: .*no longer first/,
    );
  });
});

describe("other changes", () => {
  test.each([
    ["old-secret", "new-secret"],
    [2, 3],
    [false, null],
  ])("in the same document (%s -> %s) leave the verdict open", async (old, now) => {
    const value = (crt, other) => ({ value: JSON.stringify({ tls: { crt }, other }) });
    expect(await changesOf(value(leaf.pem, old), value(crlf(leaf.pem), now))).toEqual({
      "value#tls.crt": "unknown: the material is the same, but other text in the value changes; line ends: LF -> CRLF",
    });
  });

  test("in the same resource are named, with those that force its replacement", async () => {
    const plan = planOf(
      { key: leaf.keyPem, hours: 100, tags: { a: "1" }, id: "1", ca: null },
      { key: crlf(leaf.keyPem), hours: 200, tags: { a: "2" }, ca: false },
      { id: true },
    );
    plan.resource_changes[0].change.replace_paths = [["hours"], ["key"]];
    plan.resource_changes[0].action_reason = "replace_because_tainted";
    expect((await explained(plan)).changes[0].details).toEqual([
      "line ends: LF -> CRLF",
      "other values change too, in hours (forces replacement), tags",
      "the resource is replaced anyway, because it is tainted",
    ]);
  });
});

describe("a report", () => {
  async function reportOn(wrap, marks = {}, expressions = {}) {
    const plan = planOf({ input: wrap(leaf.pem) }, { input: wrap(crlf(leaf.pem)) });
    Object.assign(plan.resource_changes[0].change, marks);
    plan.configuration = { root_module: { resources: [{ address: "example.this", expressions }] } };
    const explanation = await explained(plan);
    return reportAsText(explanation) + reportAsJson(explanation);
  }

  test.each([
    ["input[(sensitive)].pem", (pem) => ({ "tok-hunter2": { pem } })],
    ["input[0].pem", (pem) => [{ name: "hunter2", pem }]],
    ["input, field [(sensitive)]", (pem) => JSON.stringify({ hunter2: pem })],
    ['input["tls.crt"]', (pem) => ({ "tls.crt": pem, hunter2: "" })],
  ])("shows a place in a sensitive value as %s", async (place, wrap) => {
    for (const side of ["before_sensitive", "after_sensitive"]) {
      const report = await reportOn(wrap, { [side]: { input: true } });
      expect(report).toContain(`  ${place}: cosmetic`);
      expect(report).not.toContain("hunter2");
    }
  });

  test("shows the key of a sensitive value, and a block's name that the configuration spells out", async () => {
    expect(await reportOn((pem) => ({ shop: pem }), { after_sensitive: { input: { shop: true } } })).toContain(
      "input.shop:",
    );
    const expressions = { input: [{ name: { constant_value: "shop" }, blob: {} }] };
    expect(
      await reportOn((blob) => [{ name: "shop", blob }], { after_sensitive: { input: true } }, expressions),
    ).toContain('input["shop"].blob:');
  });

  test.each([
    ["PEM", leaf.keyPem],
    ["base64 of PEM", base64(leaf.keyPem).replace(/[+/=]/g, "")],
    ["base64 of PEM under a comment", base64(`# x\n${leaf.keyPem}`)],
    ["base64 of DER", base64(leaf.key.export({ type: "pkcs8", format: "der" }))],
  ])("hides a map key that is %s, and keeps the verdict", async (_, key) => {
    const report = await reportOn((pem) => ({ [key]: pem }));
    expect(report).toContain('  input["(PEM text)"]: cosmetic');
    expect(report).not.toMatch(/[A-Za-z0-9+/]{40}/);
  });
});
