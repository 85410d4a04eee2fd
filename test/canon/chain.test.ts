import { X509Certificate } from "node:crypto";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { listFixes } from "../../src/canon/fixes.ts";
import { authority, issue, newKey, pems } from "../support/pki.ts";
import { canonicalOf, hashes, materialOf, withLowerHashFirst } from "./support.ts";

const root = authority("Root");
const oldRoot = authority("Old Root");
const issuing = authority("Issuing", root);
const leaf = issue("www.example.test", issuing);
const twin = (days) => authority("Issuing", root, { key: issuing.key, days });
const crossSign = (days = [-500, 2000]) => authority("Root", oldRoot, { key: root.key, days });

const setOf = async (pool, trust = []) =>
  canonicalOf(pems(...pool), { trust: (await materialOf(pems(...trust))).certificates });
const chainOf = async (pool, { trust = [], includeRoot = false } = {}) =>
  hashes((await setOf(pool, trust)).chain(includeRoot));
const expectChain = async (expected, pool, options = {}) =>
  expect(await chainOf(pool, options)).toEqual(hashes(expected));
const expectRefusal = (code, pool, options = {}) => expect(chainOf(pool, options)).rejects.toMatchObject({ code });

describe("an issuer", () => {
  test("must have the key, whatever its name", () =>
    expectChain([issuing], [leaf, authority("Issuing", root, { days: [-20, 9000] }), issuing]));

  test("must have the name, whatever its key", () =>
    expectChain([], [leaf, authority("Renamed", root, { key: issuing.key })]));

  test("is found across case, spaces and string types", () =>
    expectChain([issuing], [issue("www.example.test", issuing, { issuerName: [" ISSUING ", 0x13] }), issuing]));

  test("must be a CA, or a version 1 certificate that is a root", async () => {
    for (const v1 of [false, true]) {
      const plain = issue("Plain", root, { v1 });
      const child = issue("www.example.test", plain);
      expect((await canonicalOf(pems(child, plain) + child.keyPem)).chain()).toEqual([]);
    }
    const v1Root = issue("V1 Root", undefined, { v1: true });
    const below = authority("Below", v1Root);
    const pool = [v1Root, below, issue("www.example.test", below)];
    await expectChain([below], pool);
    await expectChain([below, v1Root], pool, { includeRoot: true });
  });

  test("had not expired when the leaf began, though it may have since", async () => {
    const lapsed = twin([-900, -5]);
    await expectChain([], [leaf, twin([-900, -11])]);
    await expectChain([lapsed], [leaf, lapsed]);
  });

  test("is no precertificate", () =>
    expectChain([], [leaf, authority("Issuing", root, { key: issuing.key, precertificate: true })]));

  test("repeats no subject and key", async () => {
    const cross = crossSign();
    const back = authority("Old Root", root, { key: oldRoot.key });
    await expectChain([issuing, cross, back], [leaf, issuing, cross, back]);
  });

  test("may bear its child's name, after a key rollover", async () => {
    const rolled = authority("Root", root);
    await expectChain([rolled], [issue("www.example.test", rolled), rolled, root]);
  });
});

describe("the best issuer", () => {
  test("is valid for the leaf's whole life", async () => {
    await expectChain([issuing], [leaf, twin([-5, 9000]), issuing]);
    await expectChain([issuing], [leaf, issuing, crossSign([-500, 100]), root]);
  });

  test("then is not self-signed", async () => {
    const cross = crossSign();
    await expectChain([issuing, cross], [leaf, issuing, root, cross, oldRoot]);
  });

  test("then ends last", async () => {
    const longer = twin([-950, 4000]);
    await expectChain([longer], [leaf, issuing, longer]);
  });

  test("then began last, whatever its hash", async () => {
    const [superseded, reissued] = withLowerHashFirst(() => [twin([-300, 4000]), twin([-200, 4000])]);
    const set = await setOf([leaf, superseded, reissued, root]);
    expect(hashes(set.chain())).toEqual(hashes([reissued]));
  });

  test("then has the lowest hash", async () => {
    const [lower, higher] = withLowerHashFirst(() => [twin([-20, 4000]), twin([-20, 4000])]);
    await expectChain([lower], [leaf, higher, lower]);
  });
});

describe("includeRoot", () => {
  test("counts only paths that reach a root", async () => {
    const cross = crossSign();
    await expectChain([issuing, root], [leaf, issuing, cross, root], { includeRoot: true });
    await expectChain([issuing, cross, oldRoot], [leaf, issuing, cross, root, oldRoot], { includeRoot: true });
    await expectRefusal("chain_incomplete", [leaf, issuing, cross], { includeRoot: true });
  });

  test("adds nothing to a self-signed leaf", () => expectChain([], [issue("self.test")], { includeRoot: true }));
});

describe("trust", () => {
  test("supplies the root, and any intermediate that it lists", async () => {
    await expectChain([issuing, root], [leaf, issuing], { trust: [root], includeRoot: true });
    await expectChain([issuing], [leaf], { trust: [issuing] });
  });

  test("refuses a chain that stops short, or ends at a namesake of the root", async () => {
    await expectRefusal("untrusted", [leaf], { trust: [root] });
    await expectRefusal("untrusted", [leaf, issuing, root], { trust: [authority("Root")] });
  });

  test("keeps a cross-sign, and takes a lesser one to reach its root", async () => {
    const [cross, lapsing] = [crossSign(), crossSign([-500, 100])];
    await expectChain([issuing, cross], [leaf, issuing, cross], { trust: [root] });
    await expectChain([issuing, lapsing], [leaf, issuing, lapsing, root], { trust: [oldRoot] });
  });

  test.each([
    ["has expired", [-900, -5], "expired at"],
    ["is not yet valid", [5, 900], "is not valid before"],
  ])("refuses a chain through an intermediate that %s, even a listed one", async (_, days, words) => {
    const invalid = twin(days);
    const refusal = { code: "untrusted", message: expect.stringContaining(words) };
    await expect(setOf([leaf, invalid], [root])).rejects.toMatchObject(refusal);
    await expect(setOf([leaf], [invalid])).rejects.toMatchObject(refusal);
  });

  test("takes a valid path where the best one has expired", async () => {
    const expired = crossSign([-500, -5]);
    const direct = authority("Issuing", oldRoot, { key: issuing.key, days: [-900, 2000] });
    const set = await setOf([leaf, issuing, expired, direct], [oldRoot]);
    expect(hashes(set.chain())).toEqual(hashes([direct]));
  });

  test("does not mind an expired cross-sign of the trusted root, or that root's own dates", async () => {
    const shortRoot = authority("Root", undefined, { key: root.key, days: [-900, -2] });
    const expired = crossSign([-500, -5]);
    await expectChain([issuing, expired], [leaf, issuing, expired], { trust: [shortRoot] });
  });

  test("judges the chain of an expired leaf within that leaf's life", async () => {
    const ended = twin([-900, -5]);
    await expectChain([ended], [issue("www.example.test", issuing, { days: [-99, -9] }), ended], { trust: [root] });
  });

  test("takes a self-signed leaf only if it is listed", async () => {
    const own = issue("self.test");
    await expectChain([], [own], { trust: [own] });
    await expectRefusal("untrusted", [own], { trust: [root] });
  });
});

describe("the root", () => {
  test("comes from the source or from trust", async () => {
    expect((await setOf([leaf, issuing, crossSign(), root])).root.sha256).toBe(root.sha256);
    expect((await setOf([leaf, issuing], [root])).root.sha256).toBe(root.sha256);
  });

  test("is undefined when neither has it", async () => {
    expect((await setOf([leaf, issuing, oldRoot])).root).toBeUndefined();
  });

  test("of a self-signed leaf is that leaf", async () => {
    const own = issue("self.test");
    expect((await setOf([own])).root.sha256).toBe(own.sha256);
  });
});

test("the finding for a lone leaf gives its issuer's address", async () => {
  const { pem } = issue("www.example.test", issuing, { issuerUrl: "http://ca.example.test/issuing.der" });
  expect(listFixes(await materialOf(pem), await canonicalOf(pem))).toEqual([
    { code: "issuer_missing", message: expect.stringContaining("http://ca.example.test/issuing.der") },
  ]);
});

test.each([
  ["nothing", [leaf, issuing], []],
  ["order and root", [root, issuing, leaf], ["root_dropped", "reordered"]],
  ["repeats and strangers", [leaf, issuing, issuing, oldRoot], ["duplicate_dropped", "unrelated_dropped"]],
  ["an older leaf", [leaf, issuing, issue("www.example.test", issuing, { days: [-99, 9] })], ["leaf_dropped"]],
  ["a lone leaf", [leaf], ["issuer_missing"]],
  ["an expired issuer", [leaf, twin([-900, -11])], ["unrelated_dropped", "issuer_missing"]],
])("findings name %s", async (_, pool, codes) => {
  const fixes = listFixes(await materialOf(pems(...pool)), await canonicalOf(pems(...pool)));
  expect(fixes.map(({ code }) => code)).toEqual(codes);
});

describe("signature checks grow no faster than the pool", () => {
  function countChecks() {
    const spy = vi.spyOn(X509Certificate.prototype, "verify");
    onTestFinished(() => spy.mockRestore());
    return () => spy.mock.calls.length;
  }
  const many = (length, make) => Array.from({ length }, (_, index) => make(index));

  test("in a mesh of 25 CAs that all sign each other, and no root", async () => {
    const members = many(25, (index) => ({ subject: `Mesh ${index}`, key: newKey() }));
    const mesh = members.flatMap((member) =>
      members.filter((other) => other !== member).map((other) => authority(member.subject, other, { key: member.key })),
    );
    const checks = countChecks();
    const set = await canonicalOf(pems(issue("www.example.test", members[0]), ...mesh));
    const subjects = set.chain().map(({ subject }) => subject);
    expect(subjects[0]).toBe("CN=Mesh 0");
    expect(subjects).toEqual([...new Set(subjects)]);
    expect(() => set.chain(true)).toThrow("the root is wanted");
    expect(checks()).toBeLessThanOrEqual(mesh.length + 1);
  });

  test("among 2,000 CAs of one name", async () => {
    const namesakes = many(2000, () => authority("Issuing", root));
    const checks = countChecks();
    await expectChain([issuing], [leaf, ...namesakes, issuing]);
    expect(checks()).toBeLessThanOrEqual(2001);
  });

  test("among version 1 roots of one name", async () => {
    const roots = many(200, () => issue("V1 Root", undefined, { v1: true }));
    const child = issue("www.example.test", roots[7]);
    const checks = countChecks();
    const set = await canonicalOf(pems(child, ...roots) + child.keyPem);
    expect(hashes(set.chain(true))).toEqual([roots[7].sha256]);
    expect(checks()).toBeLessThanOrEqual(2 * 200);
  });

  test("or else the pool is too large: a ladder of CAs of one name", async () => {
    const ladder = [authority("Rung")];
    while (ladder.length < 200) ladder.push(authority("Rung", ladder.at(-1)));
    const checks = countChecks();
    await expectRefusal("too_large", [issue("www.example.test", ladder.at(-1)), ...ladder]);
    expect(checks()).toBeLessThanOrEqual(1000);
  });
});
