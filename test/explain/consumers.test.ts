import { expect, test } from "vitest";
import { render } from "../../src/formats/render.ts";
import { canonicalOf } from "../canon/support.ts";
import { authority, newKey, pems } from "../support/pki.ts";
import { combined, issuing, site } from "../support/project.ts";
import { base64, explained, planOf } from "./support.ts";

async function warningsOn(type, before, after, unknown = {}) {
  const plan = planOf(before, after, unknown);
  plan.resource_changes[0].type = type;
  const { changes } = await explained(plan);
  return changes.flatMap(({ attribute, details }) =>
    details.filter((detail) => detail.startsWith("warning: ")).map((detail) => `${attribute}: ${detail}`),
  );
}

const old = site(100);
const aws = (leaf, ...chain) => ({
  certificate_body: leaf.pem,
  certificate_chain: pems(...chain),
  private_key: leaf.keyPem,
});

test("warns once of a key that the resource's service does not take", async () => {
  const [before, after] = [aws(old, issuing), aws(site(1, { key: newKey("ed25519") }), issuing)];
  expect(await warningsOn("aws_acm_certificate", before, after)).toEqual([
    expect.stringMatching(
      /^certificate_body: warning: AWS Certificate Manager \(aws-acm\) takes keys of .* has Ed25519$/,
    ),
  ]);
  expect(await warningsOn("aws_acm_certificate", before, aws(site(1), issuing))).toEqual([]);
  expect(await warningsOn("kubernetes_secret", before, after)).toEqual([]);
});

test("warns of a lost chain, but not of one that is unknown or was never there", async () => {
  const type = "aws_iam_server_certificate";
  expect(await warningsOn(type, aws(old, issuing), aws(site(1)))).toEqual([
    expect.stringContaining("lacks its issuer"),
  ]);
  expect(await warningsOn(type, aws(old, issuing), aws(site(1)), { certificate_chain: true })).toEqual([]);
  expect(await warningsOn(type, aws(old), aws(site(1)))).toEqual([]);
});

test("finds material in a nested block", async () => {
  const block = (leaf) => ({ self_managed: [{ pem_certificate: pems(leaf, issuing), pem_private_key: leaf.keyPem }] });
  const after = block(site(1, { key: newKey("p521") }));
  expect(await warningsOn("google_certificate_manager_certificate", block(old), after)).toEqual([
    expect.stringMatching(/^self_managed\[0\].pem_certificate: .* has EC P-521$/),
  ]);
});

test("judges each of a gateway's certificates by itself", async () => {
  const block = async (name, leaf) => ({ name, data: render(await canonicalOf(combined(leaf)), "pfx").toString() });
  const before = { ssl_certificate: [await block("a", old), await block("b", old)] };
  const after = {
    ssl_certificate: [await block("a", site(1, { padding: 14_000 })), await block("b", site(1, { padding: 16_000 }))],
  };
  expect(await warningsOn("azurerm_application_gateway", before, after)).toEqual([
    expect.stringMatching(/^ssl_certificate\["b"\].data: .* a PFX of at most 16,384 bytes/),
  ]);
});

test("counts a Temporal bundle's CAs", async () => {
  const roots = Array.from({ length: 17 }, (_, index) => authority(`Root ${index}`));
  const bundle = (count) => ({ accepted_client_ca: base64(pems(...roots.slice(0, count))) });
  expect(await warningsOn("temporalcloud_namespace", bundle(1), bundle(16))).toEqual([]);
  expect(await warningsOn("temporalcloud_namespace", bundle(1), bundle(17))).toEqual([
    expect.stringContaining("at most 16 certificates, but there are 17"),
  ]);
});
