import { afterEach, describe, expect, test, vi } from "vitest";
import { armor, authority, crlf, issue, newKey, pems, tlv } from "../support/pki.ts";
import { issuing, project, root } from "../support/project.ts";
import { adopted, current, leafOf, next, older, prefixed, renewal, stranger } from "./adopted.ts";
import { folderOf } from "./folder.ts";

afterEach(() => vi.useRealTimers());

describe("a field of CAs", () => {
  const setOf = (leaf, ...cas) => ({ ssl_cert: leaf.pem, ssl_key: leaf.keyPem, ssl_ca: pems(...cas) });
  const original = setOf(current, issuing, root);

  test("is written with each CA before its issuer, however it came", async () => {
    const shop = await adopted(original);
    expect((await shop.deliver(setOf(renewal, stranger, root, next))).status).toBe(0);
    expect(shop.value()).toEqual(setOf(renewal, next, root, stranger));
  });

  test("does not lose an intermediate that a job moved to the leaf's field", async () => {
    const shop = await adopted(original);
    const moved = (leaf, ca) => ({ ...setOf(leaf, root), ssl_cert: pems(leaf, ca) });
    expect(await shop.refusalsOf(moved(renewal, next))).toContain("chain_incomplete");
    expect(shop.value()).toEqual(original);

    const sameIssuer = leafOf(2, issuing);
    await shop.deliver(moved(sameIssuer, issuing));
    expect(shop.value()).toEqual(setOf(sameIssuer, issuing, root));
    const { destinations } = JSON.parse((await shop.run("history", "--only", "shop", "--json")).stdout);
    expect(destinations[0].versions.filter(({ sha256 }) => sha256 === sameIssuer.sha256)).toHaveLength(2);
  });

  test("does not take an expired issue of the leaf's intermediate", async () => {
    const expired = authority("Example Issuing CA", root, { key: issuing.key, days: [-900, -1] });
    const shop = await adopted(original);
    expect(await shop.refusalsOf(setOf(current, expired, root))).toEqual(["expired"]);
    expect(shop.value()).toEqual(original);
  });

  test("does not lose the upper intermediate when the lower one changes", async () => {
    const [lower, sibling] = ["Lower CA", "Sibling CA"].map((name) => authority(name, issuing));
    const before = setOf(leafOf(100, lower), lower, issuing);
    const shop = await adopted(before);
    expect(await shop.refusalsOf(setOf(leafOf(1, sibling), sibling))).toContain("chain_incomplete");
    expect(shop.value()).toEqual(before);
    expect((await shop.deliver(setOf(leafOf(1, sibling), sibling, issuing))).status).toBe(0);
  });

  test("does not take an intermediate before its time", async () => {
    const early = authority("Early CA", root, { days: [3, 900] });
    const shop = await adopted(original);
    expect(await shop.refusalsOf(setOf(leafOf(1, early), early, root))).toContain("not_yet_valid");
    expect(shop.value()).toEqual(original);
  });

  test("keeps its root when a renewal comes without it", async () => {
    const shop = await adopted(original);
    expect((await shop.deliver(setOf(renewal, next))).status).toBe(0);
    expect(shop.value()).toEqual(setOf(renewal, next, root));
    expect((await shop.run("sync")).events("written")).toEqual([]);
  });

  test("that is cut short is undone at once, with the leaf that needs it", async () => {
    const shop = await adopted(original);
    await shop.deliver({ ...setOf(renewal), ssl_ca: next.pem.slice(0, 200) });
    expect(shop.value()).toEqual(original);
  });

  test("that is wrong holds back no renewal that the stored CAs serve", async () => {
    const shop = await adopted(original, { trust: root.pem });
    const sameIssuer = leafOf(2, issuing);
    const { events } = await shop.deliver(setOf(sameIssuer, stranger));
    expect(events("refused")).toMatchObject([{ sync: "shop/ssl_ca" }]);
    expect(shop.value()).toEqual(setOf(sameIssuer, issuing, root));
  });

  test("for checking clients is not replaced along with the leaf", async () => {
    const withClients = (leaf, ca, clients) => ({ crt: pems(leaf, ca), key: leaf.keyPem, client_ca: clients.pem });
    const shop = await adopted(withClients(current, issuing, stranger));
    expect(await shop.refusalsOf(withClients(renewal, next, root))).toEqual(["would_shrink"]);
    expect(shop.value()).toEqual(withClients(renewal, next, stranger));
  });

  test("for checking clients keeps the root that the server's own leaf leaves", async () => {
    const other = authority("Other CA", stranger);
    const withClients = (leaf, ca, clients) => ({ crt: pems(leaf, ca), key: leaf.keyPem, clientCa: clients.pem });
    const shop = await adopted(withClients(current, issuing, root));
    await shop.deliver(withClients(leafOf(1, other), other, stranger));
    expect(shop.value()).toEqual(withClients(current, issuing, root));
    const { problems } = JSON.parse((await shop.run("status", "--json")).stdout);
    expect(problems).toMatchObject([
      { sync: "shop", code: "not_yet_trusted" },
      { sync: "shop/clientCa", code: "undone" },
    ]);
    expect((await shop.run("history", "--only", "shop")).stdout).not.toContain("taken back");
  });

  test("with an expired issue of the intermediate is the leaf's chain, and keeps the valid one first", async () => {
    const expired = authority("Example Issuing CA", root, { key: issuing.key, days: [-4000, -1] });
    const shop = await adopted(setOf(current, issuing, expired, root));
    const { status, events } = await shop.deliver(setOf(renewal, next, root));
    expect([status, events("warning"), shop.value()]).toEqual([0, [], setOf(renewal, next, root)]);
    await shop.run("rollback", "--only", "shop");
    expect(shop.value()).toEqual(setOf(current, issuing, expired, root));
  });

  test("that has only the root follows the leaf to another, and back", async () => {
    const other = authority("Other CA", stranger);
    const withRoot = (leaf, ca, top) => ({ crt: leaf.pem, key: leaf.keyPem, issuing_ca: ca.pem, root_ca: top.pem });
    const shop = await adopted(withRoot(current, issuing, root));
    const moved = withRoot(leafOf(1, other), other, stranger);
    expect([(await shop.deliver(moved)).status, shop.value()]).toEqual([0, moved]);
    expect(await shop.refusalsOf({ ...moved, root_ca: root.pem })).not.toEqual([]);
    expect(shop.value()).toEqual(moved);
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect([(await shop.run("sync")).status, shop.value()]).toEqual([0, withRoot(current, issuing, root)]);
  });

  test("with two roots waits for the trust bundle, and not for another site's chain", async () => {
    const newRoot = authority("New Root");
    const withRoots = (leaf, ...cas) => ({ crt: leaf.pem, key: leaf.keyPem, "ca.crt": pems(...cas) });
    const blog = JSON.stringify(setOf(leafOf(9, issuing, "blog"), issuing, root));
    const shop = await adopted(withRoots(leafOf(9, root), root), { blog, trust: pems(root, newRoot) });
    expect((await shop.deliver(withRoots(leafOf(1, newRoot), root, newRoot))).status).toBe(0);
  });
});

test("a leaf that is stored alone keeps the intermediate of its renewal", async () => {
  const direct = leafOf(9, root);
  const shop = await adopted({ crt: direct.pem, key: direct.keyPem }, { trust: root.pem });
  await shop.deliver({ crt: crlf(pems(renewal, next)), key: renewal.keyPem });
  expect(shop.value().crt).toBe(pems(renewal, next));
});

describe.each([
  ["a string", (cas) => pems(...cas)],
  ["an array", (cas) => cas.map(({ pem }) => pem)],
])("Vault's PKI layout, with ca_chain as %s,", (_, chainOf) => {
  const setOf = (leaf, ca) => ({
    certificate: leaf.pem,
    issuing_ca: ca.pem,
    ca_chain: chainOf([ca, root]),
    private_key: leaf.keyPem,
  });

  test("is undone and forced whole", async () => {
    const shop = await adopted(setOf(current, issuing));
    await shop.deliver(setOf(older, next));
    expect(shop.value()).toEqual(setOf(current, issuing));
    const { status, events } = await shop.run("sync", "--only", "shop", "--force");
    expect([status, events("warning"), shop.value()]).toEqual([0, [], setOf(older, next)]);
  });

  test("is renewed and rolled back whole", async () => {
    const shop = await adopted(setOf(current, issuing));
    expect((await shop.deliver(setOf(renewal, next))).status).toBe(0);
    expect(shop.value()).toEqual(setOf(renewal, next));
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect((await shop.run("sync")).status).toBe(0);
    expect(shop.value()).toEqual(setOf(current, issuing));
  });
});

describe.each([
  ["with its root", [root]],
  ["without its root", []],
])("a chain in an array, %s,", (_, roots) => {
  const chainOf = (ca) => [ca, ...roots].map(({ pem }) => pem);
  const setOf = (leaf, ca_chain) => ({ certificate: leaf.pem, private_key: leaf.keyPem, ca_chain });
  // Vault leaves out each element's last line break.
  const original = setOf(
    current,
    chainOf(issuing).map((pem) => pem.trim()),
  );

  test.each([
    ["a renewal with an empty one", setOf(renewal, [])],
    ["a renewal with the old one", setOf(renewal, chainOf(issuing))],
    ["a renewal without it", setOf(renewal)],
    ["the same leaf with an empty one", setOf(current, [])],
    ["an error page in it", setOf(current, ["<html>502</html>"])],
  ])("comes back after %s", async (_, delivery) => {
    const shop = await adopted(original);
    expect(await shop.refusalsOf(delivery)).not.toEqual([]);
    expect(shop.value()).toEqual(original);
  });

  test("stays an array, in the order of a chain", async () => {
    const shop = await adopted(original);
    expect((await shop.deliver(setOf(renewal, chainOf(next).reverse()))).status).toBe(0);
    expect(shop.value()).toEqual(setOf(renewal, chainOf(next)));
  });
});

test("a spare copy of the leaf is not renewed along with it", async () => {
  const spare = { previous_cert: pems(current, issuing), previous_key: current.keyPem };
  const shop = await adopted({ cert: spare.previous_cert, key: spare.previous_key, ...spare });
  expect((await shop.deliver({ cert: crlf(pems(renewal, next)), key: renewal.keyPem, ...spare })).status).toBe(0);
  expect(shop.value()).toEqual({ cert: pems(renewal, next), key: renewal.keyPem, ...spare });
});

test("a site in a list is not adopted, and a config that names it gets the list back", async () => {
  const list = JSON.stringify({ sites: [{ host: "shop", pem: pems(current, issuing) + current.keyPem }] });
  const { text } = await folderOf({ shop: list, other: root.pem }).init();
  expect(text).toContain('lies in the array "/sites"');
  const secret = "store:shop#/sites/0/pem";
  const shop = project({ from: secret, to: [{ secret, format: "combined" }] }, { "store/shop": list });
  await shop.sync();
  await shop.put({ "store/shop": '{"error":"rate limited"}' }).sync();
  expect(JSON.parse(shop.read())).toEqual({ ...JSON.parse(list), error: "rate limited" });
});

test("the fields for an RSA certificate take no other", async () => {
  const rsa = issue("shop.example.test", issuing, { days: [-100, 265], key: newKey("rsa") });
  const original = {
    rsa_cert: pems(rsa, issuing),
    rsa_key: rsa.keyPem,
    ec_cert: pems(current, issuing),
    ec_key: current.keyPem,
  };
  const shop = await adopted(original);
  expect(await shop.refusalsOf({ ...original, rsa_cert: pems(renewal, next), rsa_key: renewal.keyPem })).toEqual([
    "no_material",
  ]);
  expect(shop.value()).toEqual(original);
});

describe("two leaves that share their CAs", () => {
  const [client, newClient, staleClient] = [
    [100, issuing],
    [1, next],
    [200, next],
  ].map(([age, ca]) => leafOf(age, ca, "client"));
  const setOf = (server, other, ...cas) => ({
    server_cert: server.pem,
    server_key: server.keyPem,
    client_cert: other.pem,
    client_key: other.keyPem,
    ca: pems(...cas),
  });
  const syncOf = (shop, field) => shop.syncs.find(({ to }) => to[0].fields[field]).name;
  function expectBothChains(shop, server, other) {
    expect(shop.value()).toMatchObject({ server_cert: server.pem, client_cert: other.pem });
    for (const { pem } of [issuing, next, root]) expect(shop.value().ca).toContain(pem);
  }

  test("are renewed together, and keep both chains when one is rolled back", async () => {
    const shop = await adopted(setOf(current, client, issuing, root));
    expect((await shop.deliver(setOf(renewal, newClient, next, root))).status).toBe(0);
    expect(shop.value()).toEqual(setOf(renewal, newClient, next, root));
    expect((await shop.run("rollback", "--only", syncOf(shop, "server_cert"))).status).toBe(0);
    expect((await shop.run("sync")).status).toBe(0);
    expectBothChains(shop, current, newClient);
  });

  test.each([
    ["server", older, newClient, current, newClient],
    ["client", renewal, staleClient, renewal, client],
  ])("keep both chains when only the %s's is undone", async (_, server, other, ...left) => {
    const shop = await adopted(setOf(current, client, issuing, root));
    expect(await shop.refusalsOf(setOf(server, other, next, root))).toContain("older_than_stored");
    await shop.run("sync");
    expectBothChains(shop, ...left);
  });
});

describe.each([
  ["objects", (server, client) => ({ server, client })],
  ["prefixes", (server, client) => ({ ...prefixed("server", server), ...prefixed("client", client) })],
])("two leaves with CAs of their own, told apart by %s,", (_, layoutOf) => {
  const partOf = (leaf, ...cas) => ({ cert: leaf.pem, key: leaf.keyPem, ca: pems(...cas) });
  const client = partOf(leafOf(100, issuing, "client"), issuing, root);
  const original = layoutOf(partOf(current, issuing, root), client);
  const other = authority("Other CA", stranger);

  test.each([
    ["intermediate", partOf(renewal, next, root)],
    ["root", partOf(leafOf(1, other), other, stranger)],
  ])("change their %s one at a time, and go back so", async (_, server) => {
    const shop = await adopted(original);
    const { status, events } = await shop.deliver(layoutOf(server, client));
    expect([status, shop.value()]).toEqual([0, layoutOf(server, client)]);
    expect(events("warning").filter(({ code }) => code !== "root_changed")).toEqual([]);
    const { name } = shop.syncs.find(({ to }) => Object.keys(to[0].fields).some((field) => /server.cert/.test(field)));
    expect((await shop.run("rollback", "--only", name)).status).toBe(0);
    expect([(await shop.run("sync")).status, shop.value()]).toEqual([0, original]);
  });
});

describe("a list of two roots beside a leaf", () => {
  const setOf = (leaf, issuer, ...roots) => ({ crt: pems(leaf, issuer), key: leaf.keyPem, ca: pems(...roots) });
  const original = setOf(current, issuing, root, stranger);

  test("loses none in a write that is refused, but in a later one", async () => {
    const shop = await adopted(original);
    expect(await shop.refusalsOf(setOf(older, next, root))).toEqual(["older_than_stored", "would_shrink"]);
    expect(shop.value()).toEqual(original);
    expect((await shop.deliver(setOf(current, issuing, root))).status).toBe(0);
    expect(shop.value()).toEqual(setOf(current, issuing, root));
  });

  test("does not keep an undo from bringing back the fields that the write lost", async () => {
    const shop = await adopted({ ...original, db_password: "one" });
    await shop.deliver(setOf(older, next, root, stranger));
    expect(shop.value()).toEqual({ ...original, db_password: "one" });
  });

  test("nor a rollback, which takes their newest values", async () => {
    const shop = await adopted({ ...original, db_password: "one" });
    await shop.deliver({ ...setOf(leafOf(5, next), next, root, stranger), db_password: "two" });
    await shop.deliver(setOf(renewal, next, root, stranger));
    expect((await shop.run("rollback", "--only", "shop", "--to", "1")).status).toBe(0);
    expect(shop.value()).toEqual({ ...original, db_password: "two" });
  });
});

test("a wrong certificate beside content that blocks its undo is named too", async () => {
  const shop = await adopted({ crt: pems(current, issuing), key: current.keyPem });
  const other = leafOf(1, next, "blog");
  const { events } = await shop.deliver({
    crt: pems(other, next) + armor("DH PARAMETERS", tlv(0x30, tlv(2, Buffer.alloc(256, 7)), tlv(2, [2]))),
    key: other.keyPem,
  });
  expect(events("refused")).toMatchObject([
    { code: "would_lose_material", msg: expect.stringContaining("different_names") },
  ]);
});
