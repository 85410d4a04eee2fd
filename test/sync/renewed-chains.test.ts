import { describe, expect, test } from "vitest";
import { armor, authority, issue, jsonFormat, pems, tlv } from "../support/pki.ts";
import { issuing, project, root, site } from "../support/project.ts";
import { current, from, HOST, lastCa, otherRoot, serving, setOf, storing, subCa, warningsOfWrite } from "./renewing.ts";

test("a renewal does not move to a root that has expired", async () => {
  const ended = authority("Ended Root", undefined, { days: [-900, -3] });
  const ca = authority("New CA", ended);
  expect(
    await serving()
      .drop(setOf(from(ca), ca, ended))
      .refuses("expired"),
  ).toContain("Ended Root");
});

test.each([
  ["expired", [-900, -3]],
  ["not_yet_valid", [3, 900]],
])("a leaf that needs no chain is not renewed under a root that is %s", async (code, days) => {
  const unusable = authority("Unusable Root", undefined, { days });
  const shop = storing(jsonFormat(from(root, { days: [-100, 50] })));
  expect(await shop.drop(setOf(from(unusable), unusable)).refuses(code)).toContain("Unusable Root");
});

test.each([
  ["may not issue for its names", { onlyFor: "example.org" }],
  ["may not sign", { keyUsage: 0x80 }],
  ["may not issue for servers", { usages: ["email"] }],
])("an intermediate that is reissued for longer, but %s, is a downgrade", async (words, defect) => {
  const first = authority("Own CA", root, { days: [-400, 1000] });
  const second = authority("Own CA", root, { days: [-400, 2000], key: first.key, ...defect });
  const shop = storing(jsonFormat(from(first, { days: [-50, 40] }), first));
  expect(await shop.drop(setOf(from(second), second)).refuses("downgrade")).toContain(words);
});

test("a chain must reach the root that came with it, and have no damaged CA", async () => {
  const damaged = ({ der }) =>
    armor("CERTIFICATE", Buffer.concat([der.subarray(0, -1), Buffer.from([der.at(-1) ^ 1])]));
  const shop = serving();
  expect(await shop.drop(setOf(from(subCa), subCa, root)).refuses("chain_incomplete")).toContain("Last CA");
  expect(await shop.drop(setOf(from(lastCa), root) + damaged(lastCa)).refuses("chain_incomplete")).toContain("damaged");
  expect(await shop.drop(setOf(current) + damaged(issuing)).refuses("chain_incomplete")).toContain("damaged");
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
    ).toContain("expires before it does");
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

describe("a new intermediate that names its root", () => {
  const withId = (id) => ({ extensions: { "551d0e": tlv(4, id) } });
  const first = authority("Own Root", undefined, { days: [-900, 3000], ...withId("one") });
  const reissued = (id) => authority("Own Root", undefined, { days: [-3, 4000], key: first.key, ...withId(id) });
  const stored = authority("Own CA 1", first, { days: [-400, 1000], authorityKeyId: "one" });
  function dropped(top, names) {
    const ca = authority("Own CA 2", top, names);
    return storing(jsonFormat(from(stored, { days: [-50, 40] }), stored)).drop(setOf(from(ca), ca, top));
  }

  test.each([[{ authorityKeyId: "two" }], [{ issuerSerial: stored.serial }]])(
    "wrongly is refused (%#)",
    async (names) => {
      expect(await dropped(first, names).refuses("downgrade")).toContain("by key identifier or serial number");
    },
  );

  test("in another issue gets a warning", async () => {
    const [sameId, otherId] = [reissued("one"), reissued("two")];
    for (const shop of [
      dropped(sameId, { issuerSerial: sameId.serial }),
      dropped(otherId, { authorityKeyId: "two" }),
    ]) {
      expect(await warningsOfWrite(shop)).toMatchObject([{ code: "root_changed" }]);
    }
  });

  test("by a serial number for the first time gets one too, where no root is at hand", async () => {
    const ca = authority("Own CA 2", first, { issuerSerial: reissued("one").serial });
    const shop = storing(jsonFormat(from(stored, { days: [-50, 40] }), stored)).drop(setOf(from(ca), ca));
    expect(await warningsOfWrite(shop)).toMatchObject([{ code: "root_changed" }]);
  });

  test("as before gets none", async () => {
    expect(await warningsOfWrite(dropped(first, { issuerSerial: first.serial }))).toEqual([]);
    expect(await warningsOfWrite(dropped(reissued("one"), { authorityKeyId: "one" }))).toEqual([]);
  });
});
