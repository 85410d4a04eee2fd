// moto is laxer than ACM, but it appends a root to every chain and erases the tags on a re-import.
import { ACM } from "@aws-sdk/client-acm";
import { afterAll, expect, test } from "vitest";
import { newKey } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";
import { startMoto } from "./support/servers.ts";

const moto = await startMoto();
afterAll(moto.stop);
const client = new ACM({ endpoint: moto.url });
const syncTo = (name) => project({ to: [{ secret: `acm:${name}` }] }, {}, { acm: { type: "acm", endpoint: moto.url } });
const served = async (CertificateArn) => (await client.getCertificate({ CertificateArn })).Certificate;
const [older, current, renewed] = [site(30), site(20), site(10)];

test("a name keeps its ARN and its tag across rotations, and only a rotation imports", async () => {
  const shop = syncTo("shop");
  const [{ id }] = await shop.drop(combined(current)).writes();
  await shop.idles();
  expect(await shop.drop(combined(renewed)).writes()).toMatchObject([{ id }]);
  await shop.idles();
  await shop.drop(combined(older)).refuses("older_than_stored");
  await shop.drop(combined(site(5, { key: newKey("rsa") }))).refuses("consumer_would_reject");

  expect(await served(id)).toBe(renewed.pem);
  const { Tags } = await client.listTagsForCertificate({ CertificateArn: id });
  expect(Tags).toEqual([
    { Key: "certcanon:name", Value: "shop" },
    { Key: "certcanon:import", Value: expect.any(String) },
  ]);
});

test("an ARN takes over what somebody else imported", async () => {
  const { CertificateArn } = await client.importCertificate({
    Certificate: Buffer.from(current.pem),
    CertificateChain: Buffer.from(issuing.pem),
    PrivateKey: Buffer.from(current.keyPem),
  });
  const shop = syncTo(CertificateArn);
  await shop.drop(combined(current)).idles();
  await shop.drop(combined(renewed)).writes();
  expect(await served(CertificateArn)).toBe(renewed.pem);
});

test.each(["issued", "pending"])("a certificate that Amazon has %s is refused", async (state) => {
  const CertificateAuthorityArn = "arn:aws:acm-pca:us-east-1:123456789012:certificate-authority/example";
  const request = { DomainName: `${state}.example.test`, ...(state === "issued" && { CertificateAuthorityArn }) };
  const { CertificateArn } = await client.requestCertificate(request);
  await syncTo(CertificateArn).drop(combined(current)).refuses("consumer_would_reject");
});
