// What all three certificate services must do, through the CLI.
import { describe, expect, test } from "vitest";
import { setOf } from "../../support/fakes/certificate-service.ts";
import { authority, crlf, issue, newKey, pems } from "../../support/pki.ts";
import { combined, issuing, root, site } from "../../support/project.ts";
import { FORCE, openStore, served, serviceProject } from "./tools.ts";

const [older, current, renewed] = [site(30), site(20), site(10)];
const isImport = ({ write, operation }) => write && operation !== "AddTagsToCertificate";

/** `permissions` has what a message must name when a `read` or a `write` is denied. */
export function certificateContract(server, permissions) {
  /** A project whose first import is done. */
  async function imported(sync = {}) {
    const shop = serviceProject(server, sync).drop(combined(current));
    await shop.writes();
    return shop;
  }

  describe("imports", () => {
    test("a first import sends the whole set with the store's tags, and logs its id", async () => {
      const shop = serviceProject(server, {}, { create: { tags: { team: "web" } } }).drop(combined(current));
      const [written] = await shop.writes();
      expect(server.versions("shop")).toEqual([served(current)]);
      expect(server.tags("shop")).toMatchObject({ team: "web" });
      expect(written).toMatchObject({ reason: "created", id: server.ids("shop")[0] });
    });

    test("a re-export imports nothing", async () => {
      const shop = await imported();
      await shop.drop(crlf(current.traditionalKeyPem + pems(root, issuing, current))).idles();
    });

    test("a rotation keeps the id and the tags, and has a new version", async () => {
      const id = server.put("shop", served(current), { team: "web" });
      const { store } = await openStore(server);
      const before = await store.read("shop");
      const shop = serviceProject(server).drop(combined(renewed));
      const [written] = await shop.writes();
      expect(server.ids("shop")).toEqual([id]);
      expect(server.current("shop")).toEqual(served(renewed));
      expect(server.tags("shop")).toMatchObject({ team: "web" });
      expect(written).toMatchObject({ reason: "rotated", id, previousVersion: before.version });
      expect(written.version).not.toBe(before.version);
      expect(await store.read("shop")).toMatchObject({ id, version: written.version });
      await shop.idles();
    });

    test("a leaf that comes back has a version that it did not have before", async () => {
      const { save } = await openStore(server);
      const first = await save("shop", current);
      await save("shop", renewed);
      expect((await save("shop", current)).version).not.toBe(first.version);
    });

    test("another chain for the same leaf is imported, once", async () => {
      const shop = await imported();
      const reissued = authority(issuing.subject, root, { key: issuing.key, days: [-500, 3500] });
      await shop.drop(pems(current, reissued) + current.keyPem).writes();
      expect(server.current("shop")).toEqual(setOf(current, reissued));
      await shop.idles();
    });

    test("an RSA key, a self-signed leaf and includeRoot are imported as they are", async () => {
      const rsa = issue("www.example.test", undefined, { key: newKey("rsa") });
      const alone = serviceProject(server).drop(rsa.pem + rsa.keyPem);
      await alone.writes();
      expect(server.current("shop").certificate).toBe(rsa.pem);
      await alone.idles();

      const rooted = serviceProject(server, { to: [{ secret: "service:rooted", includeRoot: true }] });
      await rooted.drop(combined(current) + root.pem).writes();
      expect(server.current("rooted")).toEqual(setOf(current, issuing, root));
      await rooted.idles();
    });

    test("`create: false` forbids a first import only", async () => {
      const shop = serviceProject(server, {}, { create: false }).drop(combined(renewed));
      expect(await shop.refuses("store_error")).toContain("create: false");
      server.put("shop", served(current));
      await shop.writes();
    });
  });

  describe("refusals, each before the call", () => {
    const ed25519 = site(5, { key: newKey("ed25519") });
    test.each([
      ["older_than_stored", combined(older)],
      ["different_names", combined(site(5, { subject: "other.example.test" }))],
      ["expired", combined(issue("www.example.test", issuing, { days: [-15, -1] }))],
      ["chain_incomplete", renewed.pem + renewed.keyPem],
      ["key_missing", pems(renewed, issuing)],
      ["consumer_would_reject", combined(ed25519)],
    ])("%s", async (code, drop) => {
      const shop = (await imported()).drop(drop);
      await shop.refuses(code);
      await shop.refuses(code, "--dry-run");
    });

    test("a shorter chain for the same leaf", async () => {
      const lower = authority("Example Lower CA", issuing);
      const leaf = issue("www.example.test", lower);
      const shop = serviceProject(server).drop(pems(leaf, lower, issuing) + leaf.keyPem);
      await shop.writes();
      await shop.drop(pems(leaf, lower) + leaf.keyPem).refuses("chain_incomplete");
    });

    test("--force lifts a guard, but no limit of the service", async () => {
      const shop = await imported();
      expect(await shop.drop(combined(ed25519)).refuses("consumer_would_reject", ...FORCE)).toContain("Ed25519");
      await shop.drop(combined(older)).writes(...FORCE);
      expect(server.current("shop")).toEqual(served(older));
    });
  });

  describe("commands", () => {
    test("a dry run and `status` tell what a pass would do, and write nothing", async () => {
      server.put("shop", served(current));
      const shop = serviceProject(server).drop(combined(renewed));
      expect((await shop.sync("--dry-run")).events("would_write")).toMatchObject([{ secret: "service:shop" }]);
      const { stdout } = await shop.run("status", "--json");
      expect(stdout).toContain(current.sha256);
      expect(server.writes()).toEqual([]);
    });

    test("a pattern makes a certificate for each match, and shards share them out", async () => {
      const shop = serviceProject(server, {
        name: "{name}",
        from: ["drops:{name}"],
        to: [{ secret: "service:{name}" }],
      });
      const names = ["a", "b", "c", "d", "e"];
      for (const name of names) shop.put({ [`drops/${name}/site.pem`]: combined(current) });
      const shards = [await shop.sync("--shard", "0/2"), await shop.sync("--shard", "1/2")];
      const written = shards.flatMap(({ events }) => events("written"));
      expect(written.map(({ sync }) => sync).sort()).toEqual(names);
      await shop.idles();
      await shop.put({ "drops/c/site.pem": combined(renewed) }).writes();
      expect(server.versions("c")).toEqual([served(current), served(renewed)]);
      expect(server.calls.filter(isImport)).toHaveLength(6);
    });

    test("a list has every page", async () => {
      const names = Array.from({ length: 120 }, (_, number) => `site-${number}`);
      for (const name of [...names, "other"]) server.put(name, served(current));
      server.pageSize = 50;
      const { store } = await openStore(server);
      expect((await store.list("site-")).sort()).toEqual(names.sort());
    });

    test("a hold outlasts a rotation, and can be cleared", async () => {
      server.put("shop", served(current), { team: "web" });
      const { store, save } = await openStore(server);
      const hold = async () => store.marks.readHold("shop", await store.read("shop"));
      expect(await hold()).toBeUndefined();
      const longest = "0123456789abcdef-".repeat(10);
      await store.marks.writeHold("shop", longest);
      await save("shop", renewed);
      expect(await hold()).toBe(longest);
      await store.marks.writeHold("shop", "abc-123");
      expect(await hold()).toBe("abc-123");
      await store.marks.writeHold("shop", undefined);
      expect(await hold()).toBeUndefined();
      expect(server.tags("shop")).toMatchObject({ team: "web" });
    });
  });

  describe("faults", () => {
    test.each([
      ["first import", []],
      ["rotation", [served(current)]],
    ])("a %s whose reply is lost is not sent again", async (_, before) => {
      for (const set of before) server.put("shop", set);
      server.loseReplies();
      const [written] = await serviceProject(server).drop(combined(renewed)).writes();
      expect(server.versions("shop")).toEqual([...before, served(renewed)]);
      expect(server.calls.filter(isImport)).toHaveLength(1);
      expect(written.id).toBe(server.ids("shop")[0]);
    });

    test("a throttled import is sent again", async () => {
      server.inject("throttle", 2, isImport);
      await imported();
      expect(server.versions("shop")).toEqual([served(current)]);
    });

    test.each([
      ["absent", []],
      ["present", [served(older)]],
    ])("a write over what was %s is a conflict once another has come first", async (_, before) => {
      for (const set of before) server.put("shop", set);
      const { store, write } = await openStore(server);
      const base = await store.read("shop");
      server.put("shop", served(renewed));
      expect(await write("shop", current, base)).toEqual({ outcome: "conflict" });
      expect(server.versions("shop")).toEqual([...before, served(renewed)]);
    });

    test.each(["read", "write"])("a denied %s names the permission", async (kind) => {
      server.put("shop", served(current));
      server.inject("deny", Infinity, (call) => kind === "read" || call.write);
      const { status, events } = await serviceProject(server).drop(combined(renewed)).sync();
      expect(status).toBe(1);
      expect(events("failed")[0].msg).toContain(permissions[kind]);
    });

    test("a service that hangs fails at the deadline", async () => {
      server.hang();
      const shop = serviceProject(server, {}, { timeoutSeconds: 0.1 }).drop(combined(current));
      expect(await shop.refuses("store_error")).toContain("no answer within 0.1 s");
    });

    test("a rejection does not pass on the service's words, which may quote the key", async () => {
      const { store } = await openStore(server);
      const content = new Map([
        ["certificate", { bytes: Buffer.from(current.pem) }],
        ["private_key", { bytes: Buffer.from(renewed.keyPem) }],
      ]);
      const error = await store.write("shop", { content, base: { state: "absent" } }).catch((error) => error);
      expect(error.message).toContain("refused");
      expect(error.message).not.toContain("does not match");
    });
  });
}
