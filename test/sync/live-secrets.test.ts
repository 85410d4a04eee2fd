// What secrets that are in use hold besides our value, and deliveries that look right and are not.
import { expect, test } from "vitest";
import { armor, authority, issue, pems, tlv } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const [old, renewed] = [site(100), site(10)];
const [first, second] = [authority("Client CA 1"), authority("Client CA 2", undefined, { days: [-800, 3000] })];
const IN_PLACE = { kind: "bundle", from: ["store:shop"] };

test("a chain whose CA has expired does not replace a valid one, and is warned of where it is stored", async () => {
  const lapsed = authority(issuing.subject, root, { key: issuing.key, days: [-2000, -5] });
  const drop = pems(renewed, lapsed) + renewed.keyPem;
  const shop = project().drop(combined(old));
  await shop.writes();
  expect(await shop.drop(drop).refuses("expired")).toContain(issuing.subject);
  await shop.drop(drop + issuing.pem).writes();

  const { events } = await project().drop(drop).sync();
  expect(events("warning")).toMatchObject([{ code: "expired", sha256: lapsed.sha256 }]);
});

test("a leaf with a damaged signature is not published, even first", async () => {
  const der = Buffer.from(renewed.der);
  der[der.length - 1] ^= 1;
  const shop = project().drop(armor("CERTIFICATE", der) + issuing.pem + renewed.keyPem);
  expect(await shop.refuses("chain_incomplete")).toContain("signature does not verify");
});

test("a leaf that only OpenSSL finds damaged is not published", async () => {
  const der = Buffer.from(renewed.der);
  // The serial number's tag, which our own reader does not look at.
  der[der.indexOf(Buffer.from("a003020102", "hex")) + 5] = 0x04;
  expect(
    await project()
      .drop(armor("CERTIFICATE", der) + renewed.keyPem)
      .refuses("malformed"),
  ).toContain("site.pem");
});

test.each([
  [{ crt: "fullchain" }, "key"],
  [{ key: "private_key" }, "crt"],
])("writing %j alone does not break the pair that it is half of", async (fields, partner) => {
  const live = JSON.stringify({ crt: pems(old, issuing), key: old.keyPem });
  const shop = project({ to: [{ secret: "store:shop", fields }] }, { "store/shop": live }).drop(combined(renewed));
  expect(await shop.refuses("foreign_content")).toContain(`"${partner}"`);
  await shop.configure({ to: [{ secret: "store:shop", fields: { crt: "fullchain", key: "private_key" } }] }).writes();
});

test("a renewal for the same key may be written beside it", async () => {
  const live = JSON.stringify({ crt: pems(old, issuing), key: old.keyPem });
  const shop = project({ to: [{ secret: "store:shop#crt", format: "fullchain" }] }, { "store/shop": live });
  await shop.drop(combined(site(5, { key: old.key }))).writes();
});

test.each([
  ["private_key", root.keyPem],
  ["chain", pems(first, second)],
])("a new split set does not take a secret with somebody else's %s", async (format, content) => {
  const to = [
    { secret: "store:leaf", format: "certificate" },
    { secret: "store:shop", format },
  ];
  await project({ to }, { "store/shop": content }).drop(combined(renewed)).refuses("foreign_content");
});

test.each([
  ["X509 CRL", armor("X509 CRL", tlv(0x30, Buffer.alloc(60)))],
  [
    "distrust",
    armor("TRUSTED CERTIFICATE", Buffer.concat([second.der, tlv(0x30, tlv(0xa0, tlv(6, [43, 6, 1, 5, 5, 7, 3, 1])))])),
  ],
])("a repair in place does not drop %s", async (word, block) => {
  expect(await project(IN_PLACE, { "store/shop": first.pem + block }).refuses("would_lose_material")).toContain(word);
});

test("a bundle's line names what it gains and loses", async () => {
  const shop = project({ kind: "bundle" }).drop(pems(first, root));
  await shop.writes();
  const [{ msg }] = await shop.drop(pems(second, root)).writes();
  expect(msg).toContain("added CN=Client CA 2; removed CN=Client CA 1");
});

test("an archive that stays shut beside the old files is warned of", async () => {
  const shop = project().drop({ "site.pem": combined(old), "renewal.7z": Buffer.from("377abcaf271c0004", "hex") });
  const { events } = await shop.sync();
  expect(events("warning")).toMatchObject([{ code: "archive_skipped", msg: expect.stringContaining("renewal.7z") }]);
});

test("a self-signed successor is called that", async () => {
  const shop = project().drop(combined(old));
  await shop.writes();
  const lone = issue(old.subject, undefined, { days: [-1, 300] });
  expect(await shop.drop(lone.pem + lone.keyPem).refuses("downgrade")).toContain("self-signed");
});
