// A CA is issued again with its name and key, and no new leaf comes with it.
import { describe, expect, test } from "vitest";
import { writeTruststore } from "../../src/formats/pkcs12-writer.ts";
import { authority, pems } from "../support/pki.ts";
import { adopted, leafOf } from "./adopted.ts";
import { folderOf } from "./folder.ts";

const root = authority("Reissued Root");
const issuing = authority("Reissued Issuing CA", root);
const leaf = leafOf(100, issuing);
const rootWith = (options) => authority(root.subject, undefined, { ...options, key: root.key });
const issuingWith = (options) => authority(issuing.subject, root, { ...options, key: issuing.key });
const base64 = (text) => Buffer.from(text).toString("base64");

const FAULTS = [
  ["not_yet_valid", "starts next week", { days: [7, 4000] }],
  ["expired", "has ended", { days: [-400, -1] }],
  ["downgrade", "may not sign", { keyUsage: 0x80 }],
  ["downgrade", "has an unknown critical extension", { critical: true }],
  ["downgrade", "has a negative serial number", { serial: Buffer.from([0x81, 2]) }],
  ["downgrade", "excludes the leaf's name", { onlyFor: "example.org" }],
  ["downgrade", "is only for e-mail", { usages: ["email"] }],
];
const SOUND = [
  ["lasts longer", { days: [-1, 6000] }],
  ["is constrained to the leaf's domain", { onlyFor: "example.test" }],
];

describe.each([
  [
    "a root",
    (options) => ({ cert: pems(leaf, issuing), key: leaf.keyPem, ca: (options ? rootWith(options) : root).pem }),
  ],
  [
    "an intermediate",
    (options) => ({ cert: leaf.pem, key: leaf.keyPem, ca: pems(options ? issuingWith(options) : issuing, root) }),
  ],
])("beside its leaf, %s", (_, setOf) => {
  test.each(FAULTS)("is undone as %s where it %s", async (code, _why, options) => {
    const shop = await adopted(setOf());
    expect([await shop.refusalsOf(setOf(options)), shop.value()]).toEqual([[code], setOf()]);
  });

  test.each(SOUND)("is accepted where it %s", async (_why, options) => {
    const [shop, delivery] = [await adopted(setOf()), setOf(options)];
    expect([(await shop.deliver(delivery)).status, shop.value()]).toEqual([0, delivery]);
  });
});

describe("in a bundle of its own, a root", () => {
  async function replacedBy(options) {
    const store = folderOf({ "in/site": pems(leaf, issuing) + leaf.keyPem, "in/roots": root.pem });
    const syncs = [
      { name: "site", from: ["store:in/site"], to: [{ secret: "store:site" }] },
      { name: "roots", kind: "bundle", from: ["store:in/roots"], to: [{ secret: "store:roots" }] },
    ];
    store.editConfig((text) => `${text}syncs: ${JSON.stringify(syncs)}\n`);
    expect((await store.run("sync")).status).toBe(0);
    const reissued = rootWith(options);
    store.put({ "in/roots": reissued.pem });
    const codes = (await store.run("sync")).events("refused").map(({ code }) => code);
    return { codes, isWritten: `${store.read("roots")}` === reissued.pem };
  }

  test.each([...FAULTS, ["downgrade", "allows no intermediate", { pathLength: 0 }]])(
    "is refused as %s where it %s",
    async (code, _why, options) => expect(await replacedBy(options)).toEqual({ codes: [code], isWritten: false }),
  );

  test.each(SOUND)("is written where it %s", async (_why, options) =>
    expect(await replacedBy(options)).toEqual({ codes: [], isWritten: true }),
  );
});

describe.each([
  ["base64", (ca) => ({ ca: base64(ca.pem) })],
  [
    "a truststore",
    (ca) => ({
      truststore: base64(writeTruststore([ca], { password: "secret-1", encryption: "aes256" })),
      truststore_password: "secret-1",
    }),
  ],
])("a root that is beside its leaf in %s", (_, fieldsOf) => {
  const setOf = (one, ca) => ({ cert: one.pem, key: one.keyPem, ...fieldsOf(ca) });
  const original = setOf(leafOf(100, root), root);

  test("counts as the issuer of a renewal", async () => {
    const { status, stdout, events } = await (await adopted(original)).deliver(setOf(leafOf(1, root), root));
    expect([status, events("warning"), stdout.includes("issuer_missing")]).toEqual([0, [], false]);
  });

  test("is undone with its leaf where its successor may not issue that", async () => {
    const successor = authority("Next Root", undefined, { onlyFor: "example.org" });
    const shop = await adopted(original);
    const { events } = await shop.deliver(setOf(leafOf(1, successor), successor));
    expect([events("refused")[0]?.code, shop.value()]).toEqual(["downgrade", original]);
  });
});
