import { describe, expect, test } from "vitest";
import { authority, issue, newKey, pems, request, TODAY } from "../support/pki.ts";
import { canonicalOf, hashes, withLowerHashFirst } from "./support.ts";

const root = authority("Root");
const issuing = authority("Issuing", root);
const www = (options = {}) => issue("www.example.test", issuing, options);
const api = issue("api.example.test", issuing);

async function expectLeaf(expected, text, options = {}) {
  const { leaf, passedOver } = await canonicalOf(text, options);
  expect(leaf.sha256).toBe(expected.sha256);
  return passedOver.map(({ message }) => message);
}
const expectRefusal = (code, text, options = {}) => expect(canonicalOf(text, options)).rejects.toMatchObject({ code });

describe("candidates", () => {
  test("a version 1 root that issued another is a CA", async () => {
    const old = issue("Old Root", undefined, { v1: true, days: [-1, 3000] });
    const leaf = issue("www.example.test", old, { v1: true });
    await expectLeaf(leaf, pems(old, leaf));
  });

  test("a self-signed version 1 certificate is a leaf, also beside its own renewal", async () => {
    const first = issue("www.example.test", undefined, { v1: true });
    const second = issue("www.example.test", undefined, { v1: true, key: first.key, days: [-1, 400] });
    await expectLeaf(first, first.pem);
    await expectLeaf(second, pems(first, second));
  });

  test("a CA is the leaf if it has its key, is selected, or is self-signed and alone", async () => {
    await expectLeaf(issuing, pems(root, issuing) + issuing.keyPem);
    await expectLeaf(issuing, pems(root, issuing), { select: "issuing" });
    await expectLeaf(root, pems(root, root));
  });

  test("other CAs are no material, and no CA is preferred to a leaf", async () => {
    await expectRefusal("no_material", pems(root, issuing));
    await expectRefusal("no_material", issuing.pem);
    await expectRefusal("key_mismatch", pems(api, issuing) + issuing.keyPem);
  });
});

describe("select", () => {
  const wildcard = issue("*.shop.test", issuing);
  const international = issue("xn--bcher-kva.test", issuing);
  const all = pems(www(), api, wildcard, international);

  test.each([
    ["api.example.test", api],
    ["API.Example.Test.", api],
    ["eu.shop.test", wildcard],
    ["*.shop.test", wildcard],
    ["bücher.test", international],
  ])("%s", (select, expected) => expectLeaf(expected, all, { select }));

  test.each(["shop.test", "a.eu.shop.test", "example.test"])("nothing covers %s", (select) =>
    expectRefusal("no_material", all, { select }),
  );

  test("a wildcard and an exact name that both cover it are one site", async () => {
    const exact = issue("eu.shop.test", issuing, { days: [-1, 300] });
    await expectLeaf(exact, pems(wildcard, exact), { select: "eu.shop.test" });
  });

  test("comes before the keys", () => expectRefusal("key_mismatch", all + api.keyPem, { select: "www.example.test" }));
});

describe("among several", () => {
  test("the one with a key wins, and the newer one is reported", async () => {
    const [old, next] = [www({ days: [-100, 200] }), www()];
    expect(await expectLeaf(old, pems(next, old) + old.keyPem)).toEqual([expect.stringContaining("key is not in")]);
  });

  test("one that is valid now wins, and each newer one is reported with its reason", async () => {
    const [valid, early, over] = [www(), www({ days: [30, 395] }), www({ days: [-5, -2] })];
    expect(await expectLeaf(valid, pems(early, over, valid))).toEqual([
      expect.stringContaining("not valid before"),
      expect.stringContaining("expired at"),
    ]);
  });

  test("with none valid the newest is taken", async () => {
    const last = www({ days: [-400, -35] });
    await expectLeaf(last, pems(www({ days: [-800, -435] }), last));
  });

  test("the newest has the latest start, then the latest end, then the lowest hash", async () => {
    const [long, short] = [www({ days: [-20, 900] }), www({ days: [-10, 30] })];
    const twins = [www(), www(), www()].sort((a, b) => (a.sha256 < b.sha256 ? -1 : 1));
    await expectLeaf(short, pems(long, short));
    await expectLeaf(twins[2], pems(short, twins[2]));
    expect(await expectLeaf(twins[0], pems(twins[1], twins[0], twins[2]))).toEqual([]);
  });

  test("one name must be common to all", async () => {
    const both = www({ names: ["www.example.test", "api.example.test"], days: [-1, 300] });
    await expectLeaf(both, pems(api, both));
    await expectRefusal("ambiguous_leaf", pems(www(), both, api));
  });

  test("the common name counts only without alternative names", async () => {
    const bare = www({ names: [], days: [-1, 300] });
    await expectLeaf(bare, pems(www(), bare));
    await expectRefusal("ambiguous_leaf", pems(www(), www({ names: ["other.example.test"] })));
  });

  test("another site that has expired, or has no key, is no rival", async () => {
    await expectLeaf(api, pems(www({ days: [-400, -35] }), api));
    await expectLeaf(api, pems(www(), api) + api.keyPem);
  });
});

describe("a precertificate", () => {
  const key = newKey();
  const [precertificate, final] = withLowerHashFirst(() => [www({ key, precertificate: true }), www({ key })]);
  const refusal = { code: "no_material", message: expect.stringContaining("precertificate") };

  test("loses to the final certificate, with no warning", async () => {
    expect(await expectLeaf(final, pems(precertificate, final) + final.keyPem)).toEqual([]);
  });

  test("of a renewal loses to the older certificate, and is reported", async () => {
    const old = www({ days: [-100, 200] });
    expect(await expectLeaf(old, pems(precertificate, old))).toEqual([expect.stringContaining("precertificate")]);
  });

  test("of another site is no rival", () => expectLeaf(api, pems(precertificate, api)));

  test.each([
    ["alone", pems(precertificate, issuing) + final.keyPem, {}],
    ["with a wrong key", precertificate.pem + api.keyPem, {}],
    ["as the only one with the key", pems(precertificate, www()) + final.keyPem, {}],
    ["as the only one selected", pems(precertificate, api), { select: "www.example.test" }],
  ])("is refused %s", (_, text, options) => expect(canonicalOf(text, options)).rejects.toMatchObject(refusal));

  test("stays in a bundle, which is whatever was delivered", async () => {
    const { certificates } = await canonicalOf(pems(root, precertificate), { kind: "bundle" });
    expect(hashes(certificates)).toEqual(hashes([root, precertificate]));
  });
});

describe("keyType", () => {
  const rsa = www({ key: newKey("rsa"), days: [-20, 300] });
  const ec = www();
  const both = pems(rsa, ec) + rsa.keyPem + ec.keyPem;
  const isMixed = async (text, options = {}) => (await canonicalOf(text, options)).hasMixedKeyTypes;

  test("chooses among leaves, and the other type is not reported as newer", async () => {
    expect(await expectLeaf(rsa, both, { keyType: "rsa" })).toEqual([]);
    await expectLeaf(ec, both, { keyType: "ec" });
    expect(await isMixed(both, { keyType: "rsa" })).toBe(false);
  });

  test("left out, the newest wins and the set is marked as mixed", async () => {
    await expectLeaf(ec, both);
    expect(await isMixed(both)).toBe(true);
  });

  test("a leaf that has expired, or has no key, does not make a set mixed", async () => {
    expect(await isMixed(pems(rsa, www({ days: [-400, -35] })))).toBe(false);
    expect(await isMixed(pems(rsa, ec) + rsa.keyPem)).toBe(false);
  });

  test("never falls back on the other type", async () => {
    await expect(canonicalOf(ec.pem, { keyType: "rsa" })).rejects.toMatchObject({
      code: "no_material",
      message: expect.stringMatching(/type rsa: .* has EC P-256.*`keyType`/),
    });
    await expectRefusal("key_mismatch", pems(rsa, ec) + ec.keyPem, { keyType: "rsa" });
  });
});

describe("bundles and requests", () => {
  test("dropExpired waits a day, and never empties a bundle", async () => {
    const [gone, justOver] = [-2, 0].map((end) => authority("Old", undefined, { days: [-999, end] }));
    const options = { kind: "bundle", dropExpired: true, now: TODAY + 1 };
    const { certificates } = await canonicalOf(pems(root, gone, justOver), options);
    expect(hashes(certificates)).toEqual(hashes([justOver, root]));
    expect((await canonicalOf(pems(root, gone), { kind: "bundle" })).certificates).toHaveLength(2);
    await expectRefusal("no_material", gone.pem, options);
  });

  test("different requests are ambiguous, and a certificate is no request", async () => {
    const key = newKey();
    await expectRefusal("ambiguous_leaf", request("a.test", key).pem + request("b.test", key).pem, { kind: "csr" });
    await expectRefusal("no_material", api.pem, { kind: "csr" });
  });
});
