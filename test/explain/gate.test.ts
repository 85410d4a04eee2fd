// The verdicts that fail a pull request, and the renewals that must not.
import { describe, expect, test } from "vitest";
import { armor, authority, crlf, issue, newKey, pems, tlv } from "../support/pki.ts";
import { issuing, root, site } from "../support/project.ts";
import { base64, changesOf, explained, explainFile, planOf } from "./support.ts";

const [older, current, renewal] = [site(200), site(100), site(1)];
const otherRoot = authority("Other Root");
const otherIssuing = authority("Other Issuing CA", otherRoot);
const moved = issue(current.subject, otherIssuing, { days: [-1, 300] });
const roots = ["A", "B", "C", "D"].map((name) => authority(name));
const set = (leaf, ...chain) => ({ body: leaf.pem, chain: pems(...chain), key: leaf.keyPem });
const verdictsOf = async (...args) => Object.values(await changesOf(...args));

describe("regression", () => {
  const whole = (leaf) => pems(leaf, issuing) + leaf.keyPem;
  const locked = (leaf) =>
    leaf.key.export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase: "sesame" });
  const crl = armor("X509 CRL", tlv(0x30, Buffer.alloc(60)));
  test.each([
    ["older_than_stored", set(current, issuing), set(older, issuing)],
    [
      "older_than_stored",
      { list: [current.pem, issue("api.test", issuing).pem] },
      { list: [older.pem, issue("api.test", issuing).pem] },
    ],
    ["older_than_stored", { json: JSON.stringify(set(current)) }, { json: JSON.stringify(set(older)) }],
    ["expired", set(site(500), issuing), set(site(400), issuing)],
    ["not_yet_valid", set(current, issuing), set(site(-5), issuing)],
    ["different_names", set(current, issuing), set(site(1, { subject: "api.test" }), issuing)],
    ["downgrade", set(current), set(issue(current.subject, undefined, { days: [-1, 90] }))],
    ["chain_incomplete", set(current, issuing), set(renewal)],
    ["chain_incomplete", set(current, issuing), set(current)],
    ["key_mismatch", set(current, issuing), { ...set(renewal, issuing), key: current.keyPem }],
    ["key_mismatch", set(current, issuing), { ...set(current, issuing), key: renewal.keyPem }],
    ["would_lose_key", { pem: whole(current) }, { pem: pems(renewal, issuing) }],
    ["would_lose_password", { key: locked(current), password: "sesame" }, { key: renewal.keyPem }],
    ["would_lose_password", { key: locked(current) }, { key: renewal.keyPem }],
    ["foreign_content", { pem: `${whole(current)}DB_PASSWORD=hunter2\n` }, { pem: whole(renewal) }],
    [
      "foreign_content",
      { pem: whole(current) + armor("DH PARAMETERS", tlv(0x30, [2, 1, 2])) },
      { pem: whole(renewal) },
    ],
    ["would_lose_material", { cas: root.pem + crl }, { cas: root.pem }],
    ["would_shrink", { cas: pems(...roots) }, { cas: roots[0].pem }],
    ["would_shrink", { cas: base64(root.pem) }, { cas: base64(otherRoot.pem) }],
    ["no_material", { cas: pems(...roots) }, { cas: "<html>502 Bad Gateway</html>" }],
    ["no_material", { cas: base64(pems(...roots)) }, { cas: base64("null") }],
    ["no_material", { cas: pems(...roots) }, { cas: "" }],
    ["no_material", { pem: pems(current, issuing) }, { pem: issuing.pem }],
    ["malformed", { cas: pems(...roots) }, { cas: pems(...roots).slice(0, -200) }],
    ["foreign_content", { pem: current.keyPem + pems(current, issuing) }, { pem: whole(current) }],
    ["foreign_content", { pem: current.keyPem + pems(current, issuing) }, { pem: whole(renewal) }],
  ])("%s (case %#)", async (code, before, after) => {
    expect(await verdictsOf(before, after)).toContainEqual(expect.stringMatching(`^regression: ${code}: `));
  });

  test.each([
    ["a renewal", set(current, issuing), set(renewal, issuing)],
    ["a change of CA", set(current, issuing), set(moved, otherIssuing)],
    ["a change of CA with the root in the chain", set(current, issuing, root), set(moved, otherIssuing, otherRoot)],
    [
      "a change of CA in `ca`",
      { crt: current.pem, ca: pems(issuing, root) },
      { crt: moved.pem, ca: pems(otherIssuing, otherRoot) },
    ],
    ["another intermediate in a resource of its own", { content: issuing.pem }, { content: otherIssuing.pem }],
    [
      "a chain that is not known yet",
      set(current, issuing),
      { body: renewal.pem, key: renewal.keyPem },
      { chain: true },
    ],
    ["a key that is not known yet", set(current, issuing), { body: renewal.pem, chain: issuing.pem }, { key: true }],
    ["a key that becomes write-only", set(current, issuing), { ...set(renewal, issuing), key: "", key_wo_version: 1 }],
    ["a CA that is appended", { cas: pems(...roots) }, { cas: pems(...roots, root) }],
    ["a CA that is removed", { cas: pems(...roots) }, { cas: pems(...roots.slice(1)) }],
    ["an argument that is removed", { cas: pems(...roots) }, { cas: null }],
  ])("is not found in %s", async (_what, before, after, unknown = {}) => {
    const verdicts = await verdictsOf(before, after, unknown);
    expect(verdicts).toContainEqual(expect.stringMatching(/^rotation/));
    expect(verdicts).not.toContainEqual(expect.stringMatching(/^regression/));
  });

  test("validity is judged at the time of the plan", async () => {
    const plan = { ...planOf(set(older), set(current)), timestamp: "2199-01-01T00:00:00Z" };
    expect((await explained(plan)).changes[0].details[0]).toMatch(/^expired/);
  });

  test.each([
    [["update"], "regression"],
    [["create", "delete"], "rotation"],
  ])("another type of key in ACM, by %j, is a %s", async (actions, verdict) => {
    const acm = (leaf) => ({ certificate_body: leaf.pem, certificate_chain: issuing.pem, private_key: leaf.keyPem });
    const plan = planOf(acm(current), acm(site(1, { key: newKey("p384") })));
    Object.assign(plan.resource_changes[0], { type: "aws_acm_certificate" }).change.actions = actions;
    expect((await explained(plan)).changes[0].verdict).toBe(verdict);
  });
});

describe("recreated", () => {
  const resource = (type, name, action, values) => ({
    address: `${type}.${name}`,
    type,
    name,
    change: {
      actions: [action],
      before: action === "delete" ? values : null,
      after: action === "create" ? values : null,
    },
  });
  const renamed = (after, type = "example") => ({
    resource_changes: [
      resource("example", "old", "delete", set(current, issuing)),
      resource(type, "new", "create", after),
    ],
  });
  const verdicts = async (plan) => [...new Set((await explained(plan)).changes.map(({ verdict }) => verdict))];

  test.each([
    [["recreated"], renamed(set(current, issuing))],
    [["recreated"], renamed(set(current, issuing), "example_v1")],
    [["rotation"], renamed(set(renewal, issuing))],
    [["regression", "rotation"], renamed(set(older, issuing))],
    [["regression", "recreated"], renamed(set(current))],
    [[], renamed(set(current, issuing), "other_service")],
  ])("a new address gives %j", async (expected, plan) => {
    expect(await verdicts(plan)).toEqual(expected);
  });

  test.each([
    [["recreated"], "replace_by_request", current],
    [["rotation"], "replace_by_request", renewal],
    [[], "replace_because_tainted", current],
    [[], "replace_because_cannot_update", current],
  ])("a replacement gives %j for %s", async (expected, action_reason, leaf) => {
    const plan = planOf({ tls: [{ name: "www", pem: current.pem }] }, { tls: [{ name: "www", pem: leaf.pem }] });
    Object.assign(plan.resource_changes[0], { action_reason }).change.actions = ["delete", "create"];
    expect(await verdicts(plan)).toEqual(expected);
  });
});

describe("the command", () => {
  const plan = planOf(
    { a: [{ name: "a", pem: current.pem }], b: root.pem },
    { a: [{ name: "a", pem: older.pem }], b: crlf(root.pem) },
  );

  test.each([
    [[], 1],
    [["--allow", "regression"], 1],
    [["--allow", "regression", "--allow", "cosmetic"], 0],
    [["--allow", "everything"], 2],
    [["--json", "--markdown"], 2],
  ])("with %j exits %i", async (flags, status) => {
    expect((await explainFile(plan, ...flags)).status).toBe(status);
  });

  test("its Markdown has no key, and keeps all text from the plan in code blocks", async () => {
    const subject = "x\n```\n@everyone <img src=x> [a](http://b.test) ````";
    const hostile = planOf(set(current), set(issue(subject, issuing, { names: [] })));
    hostile.resource_changes[0].address = `example.this[${JSON.stringify(current.keyPem)}]`;
    const { status, stdout } = await explainFile(hostile, "--markdown");
    const [, fence] = stdout.match(/^(`+)text$/m);
    const [before, inside, after] = stdout.split(fence);
    expect(before).toMatch(
      /^### Certificates: this plan fails the check\n\n2 changed attributes: 1 regression, 1 rotation.\n\n$/,
    );
    expect([status, inside.includes("@everyone"), after]).toEqual([1, true, "\n"]);
    expect(stdout).not.toContain(current.keyPem.split("\n")[1]);
  });

  test("its Markdown fits a comment, with what fails first", async () => {
    const [passing] = planOf({ pem: current.pem }, { pem: renewal.pem }).resource_changes;
    const many = Array.from({ length: 200 }, (_, index) => ({ ...passing, address: `example.this[${index}]` }));
    const { stdout } = await explainFile({ resource_changes: [...many, ...plan.resource_changes] }, "--markdown");
    expect(stdout.length).toBeLessThan(65_536);
    expect(stdout).toMatch(/text\nexample.this \(update\)[\s\S]*Not shown/);
  });
});
