// What jobs store after `init`, under the config that it printed.
import { describe, expect, test } from "vitest";
import { authority, crlf, issue, jsonFormat, pems } from "../support/pki.ts";
import { issuing, root } from "../support/project.ts";
import { folderOf } from "./folder.ts";

const team = authority("Team CA", issuing);
const leafOf = (age, issuer = team) => issue("shop.example.test", issuer, { days: [-age, 365 - age] });
const [older, current, renewal] = [leafOf(200), leafOf(100), leafOf(1)];
const json = JSON.stringify;

async function adopted(value) {
  const store = folderOf({ shop: value });
  const { syncs } = await store.init();
  const deliver = (next) => {
    store.put({ shop: next });
    return store.run("sync");
  };
  return { syncs, deliver, run: store.run, read: () => `${store.read("shop")}` };
}

describe("a secret of PEM", () => {
  const original = crlf(pems(current, team, issuing));

  test.each([
    ["an older leaf", pems(older, team, issuing), "older_than_stored"],
    ["an older leaf in other bytes", crlf(pems(older, team, issuing)), "older_than_stored"],
    ["an error page", "<html>502 Bad Gateway</html>", "no_material"],
  ])("gets its bytes back after %s", async (_what, value, code) => {
    const shop = await adopted(original);
    const { status, events } = await shop.deliver(value);
    expect([status, events("refused").map((line) => line.code)]).toEqual([1, [code]]);
    expect(shop.read()).toBe(original);
  });

  test.each([
    ["the same leaf with less chain", pems(current, team), "Example Issuing CA"],
    ["a renewal with no chain", pems(renewal), "Team CA"],
  ])("refuses %s", async (_what, value, words) => {
    const { events } = await (await adopted(original)).deliver(value);
    expect(events("refused")).toMatchObject([{ code: "chain_incomplete", msg: expect.stringContaining(words) }]);
  });

  test.each([
    ["the same chain", pems(renewal, team, issuing)],
    ["a shorter chain", pems(leafOf(1, issuing), issuing)],
  ])("takes a renewal with %s", async (_what, value) => {
    const shop = await adopted(original);
    const { events } = await shop.deliver(crlf(value));
    expect(events("warning")).toEqual([]);
    expect(events("written")).toMatchObject([{ reason: "rotated", changes: { key: "new" } }]);
    expect(shop.read()).toBe(value);
  });

  test("keeps its root when a re-export or a renewal comes without it", async () => {
    const withRoot = crlf(pems(current, team, issuing, root) + current.keyPem);
    const shop = await adopted(withRoot);
    const { events } = await shop.deliver(crlf(pems(current, team, issuing) + current.keyPem));
    expect(events("written")).toMatchObject([{ reason: "restored" }]);
    expect(shop.read()).toBe(withRoot);
    expect((await shop.deliver(pems(renewal, team, issuing) + renewal.keyPem)).status).toBe(0);
    expect(shop.read()).toBe(pems(renewal, team, issuing, root) + renewal.keyPem);
  });
});

describe("a field of CAs beside a leaf", () => {
  const leaf = leafOf(100, issuing);
  const secret = (field, cas, site = leaf) => json({ ssl_cert: site.pem, ssl_key: site.keyPem, [field]: pems(...cas) });

  test.each([
    ["ssl_ca", [issuing, root]],
    ["issuers", [issuing, root]],
    ["ca.crt", [issuing]],
    ["caCert", [issuing]],
    ["trusted", [issuing]],
  ])("is a trust list under the name %s, so a root that a job appends stays", async (field, cas) => {
    const next = authority("Next Root");
    const shop = await adopted(secret(field, cas));
    expect(shop.syncs.map(({ kind }) => kind)).toEqual([undefined, "bundle"]);
    expect((await shop.deliver(secret(field, [...cas, next]))).status).toBe(0);
    for (const { pem } of [...cas, next]) expect(JSON.parse(shop.read())[field]).toContain(pem);
  });

  test.each(["chain", "ca_chain", "intermediate", "location"])("is the chain under the name %s", async (field) => {
    const { syncs } = await adopted(secret(field, [issuing]));
    expect(syncs).toMatchObject([{ to: [{ fields: { [field]: "chain" } }] }]);
  });

  test("is left alone with an expired leaf, so that its renewal may change both", async () => {
    const store = folderOf({
      shop: secret("ca", [issuing, root], leafOf(400, issuing)),
      blog: pems(current, team, issuing),
    });
    const { syncs, text } = await store.init();
    expect(syncs.map(({ name }) => name)).toEqual(["blog"]);
    expect(text).toContain("adopted only along with that");

    store.put({ shop: secret("ca", [issuing, root]) });
    expect((await store.init()).syncs.map(({ name }) => name)).toEqual(["blog", "shop", "shop/ca"]);
  });

  test("named `chain` stays the chain, even with its root", async () => {
    const inFields = await adopted(secret("chain", [issuing, root]));
    expect(inFields.syncs).toMatchObject([{ to: [{ fields: { chain: "chain" }, includeRoot: true }] }]);
    const { syncs } = await adopted(jsonFormat(leaf, issuing, root));
    expect(syncs).toMatchObject([{ to: [{ format: "json", includeRoot: true }] }]);
  });

  test.each([[[]], [[root]]])("follows a renewal from another intermediate", async (roots) => {
    const other = authority("Other Issuing CA", root);
    const next = leafOf(1, other);
    const shop = await adopted(secret("ca", [issuing, ...roots]));
    const { status, stdout } = await shop.deliver(secret("ca", [other, ...roots], next));
    expect(status, stdout).toBe(0);
    expect(JSON.parse(shop.read())).toMatchObject({ ssl_cert: next.pem, ca: expect.stringContaining(other.pem) });
  });

  test("is undone with a stale leaf, and rolled back with a bad one", async () => {
    const other = authority("Other Issuing CA", root);
    const original = secret("ca", [issuing]);
    const shop = await adopted(original);
    await shop.deliver(secret("ca", [other], leafOf(200, other)));
    expect(shop.read()).toBe(original);
    await shop.deliver(secret("ca", [other], leafOf(1, other)));
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect(shop.read()).toBe(original);
    const third = secret("ca", [other], leafOf(0, other));
    expect((await shop.deliver(third)).status).toBe(0);
    expect(shop.read()).toBe(third);
  });

  test.each(["with the intermediate", "alone"])(
    "with a root %s is rolled back with a leaf of another root",
    async (where) => {
      const otherRoot = authority("Other Root");
      const other = authority("Other Issuing CA", otherRoot);
      const layoutOf = (site, intermediate, top) =>
        where === "alone"
          ? json({ crt: pems(site, intermediate), key: site.keyPem, ca: top.pem })
          : secret("ca", [intermediate, top], site);
      const shop = await adopted(layoutOf(leaf, issuing, root));
      expect((await shop.deliver(layoutOf(leafOf(1, other), other, otherRoot))).status).toBe(0);
      const { status, stdout } = await shop.run("rollback", "--only", "shop");
      expect(status, stdout).toBe(0);
      const stored = Object.values(JSON.parse(shop.read())).join("");
      for (const { pem } of [leaf, issuing, root]) expect(stored).toContain(pem);
      expect(stored).not.toContain(otherRoot.pem);
    },
  );

  test("goes back with its leaf beside another site's list, as the dry run says", async () => {
    const other = authority("Other Issuing CA", root);
    const blog = issue("blog.example.test", issuing);
    const store = folderOf({ shop: secret("ca", [issuing]), blog: secret("ca", [issuing, root], blog) });
    await store.init();
    store.put({ shop: secret("ca", [other], leafOf(1, other)) });
    expect((await store.run("sync")).status).toBe(0);
    const dry = await store.run("rollback", "--only", "shop", "--dry-run");
    expect([dry.status, dry.events("would_write").length, dry.stdout.includes("stale_ca_field")]).toEqual([
      0,
      2,
      false,
    ]);
    expect((await store.run("rollback", "--only", "shop")).status).toBe(0);
    expect(`${store.read("shop")}`).toBe(secret("ca", [issuing]));
  });

  test("stays with its leaf when clients no longer trust the earlier one", async () => {
    const otherRoot = authority("Other Root");
    const other = authority("Other Issuing CA", otherRoot);
    const renewed = secret("ca", [other], leafOf(1, other));
    const store = folderOf({ shop: secret("ca", [issuing]), trust: pems(root, otherRoot) });
    await store.init();
    for (const files of [{ shop: renewed }, { trust: otherRoot.pem }]) {
      store.put(files);
      expect((await store.run("sync")).status).toBe(0);
    }
    for (const flags of [["--dry-run"], []]) {
      const { events } = await store.run("rollback", "--only", "shop", ...flags);
      expect(events()).toMatchObject([{ event: "refused", code: "not_yet_trusted" }, { event: "pass" }]);
    }
    expect(`${store.read("shop")}`).toBe(renewed);
  });

  test("that is an error page makes history call the version refused", async () => {
    const shop = await adopted(secret("ca", [issuing]));
    await shop.deliver(json({ ssl_cert: leaf.pem, ssl_key: leaf.keyPem, ca: "<html>502</html>" }));
    await shop.deliver(json({ ssl_cert: "<html>502</html>", ssl_key: leaf.keyPem, ca: issuing.pem }));
    const [{ versions }] = JSON.parse((await shop.run("history", "--only", "shop", "--json")).stdout).destinations;
    expect(versions.map(({ state }) => state)).toEqual(["accepted", "refused", "accepted", "refused", "accepted"]);
    expect(versions[1].changes).toBeNull();
  });

  describe("after a change of root", () => {
    const sets = ["Second", "Third"].map((name, index) => {
      const top = authority(`${name} Root`);
      const intermediate = authority(`${name} Issuing CA`, top);
      return { top, intermediate, site: leafOf(50 - index, intermediate) };
    });
    const [second, third] = sets;
    const original = secret("ca", [issuing, root]);

    async function moved() {
      const store = folderOf({ shop: original, trust: pems(root, second.top) });
      await store.init();
      for (const files of [
        { shop: secret("ca", [second.intermediate, second.top], second.site) },
        { trust: second.top.pem },
      ]) {
        store.put(files);
        expect((await store.run("sync")).status).toBe(0);
      }
      return store;
    }

    test("a rollback that is refused writes nothing", async () => {
      const store = await moved();
      store.put({ shop: secret("ca", [second.intermediate, second.top, third.intermediate, third.top], third.site) });
      expect((await store.run("sync")).events("refused")).toMatchObject([{ sync: "shop", code: "not_yet_trusted" }]);
      const before = store.read("shop");
      const { status, events } = await store.run("rollback", "--only", "shop");
      expect([status, events("written"), store.read("shop")]).toEqual([1, [], before]);
    });

    test.each(["shop", "shop/ca"])("the old set from a stale job is refused in the history of %s", async (name) => {
      const store = await moved();
      const historyOf = async () =>
        JSON.parse((await store.run("history", "--only", name, "--json")).stdout).destinations[0].versions;
      const { length } = await historyOf();
      store.put({ shop: original });
      await store.run("sync");
      const added = (await historyOf()).slice(0, -length);
      expect(added.map(({ state }) => state)).toEqual(["accepted", "refused"]);
    });
  });

  test("leaves room for an intermediate beside a leaf that its root issued", async () => {
    const shop = await adopted(secret("ca.crt", [root], leafOf(100, root)));
    const next = leafOf(1, issuing);
    await shop.deliver(json({ ssl_cert: crlf(pems(next, issuing)), ssl_key: next.keyPem, "ca.crt": root.pem }));
    expect(JSON.parse(shop.read()).ssl_cert).toBe(pems(next, issuing));
  });
});
