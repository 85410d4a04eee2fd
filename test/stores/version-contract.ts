// What `history`, `prune` and holds may expect of a store that keeps versions.
import { describe, expect, test } from "vitest";
import { freshName, storeTools, textOf, traitsOf } from "./contract.ts";

const MARK = "0123456789abcdef-".repeat(10);

/**
 * `permissions` has what the denial of a `remove` and of a `hold` must name, and is left out where `server()` cannot
 * inject faults. `beyondSync` lists the read operations that a sync's permissions do not include.
 */
export function versionContract(server, { permissions = undefined, beyondSync = [] } = {}) {
  describe("the version contract", () => {
    const connect = storeTools(server);

    /** A secret that has held each text in turn, and the ids of those versions. */
    async function secretOf(...texts) {
      const tools = await connect();
      const name = freshName();
      const ids = [];
      for (const text of texts) ids.push((await tools.save(name, text)).version);
      const holdOf = async () => tools.store.marks.readHold(name, await tools.store.read(name));
      return { ...tools, name, ids, holdOf };
    }

    test("versions are listed newest first, and each can be read", async () => {
      const { store, name, ids } = await secretOf("A", "B", "C");
      const usual = { isReadable: true, foreignLabels: [], writtenAt: expect.any(Number) };
      expect(await store.versions.list(name)).toMatchObject([
        { ...usual, version: ids[2], isCurrent: true, isRemovable: false },
        { ...usual, version: ids[1], isCurrent: false, isRemovable: true },
        { ...usual, version: ids[0], isCurrent: false },
      ]);
      const oldest = await store.versions.read(name, ids[0]);
      expect(oldest.version).toBe(ids[0]);
      expect(textOf(oldest)).toBe("A");
    });

    test.each(["", "0", "latest", "99", "../x", "f".repeat(32)])("there is no version %j", async (version) => {
      const { store, name } = await secretOf("A");
      expect(await store.versions.read(name, version)).toBeUndefined();
    });

    test("a removed version is as gone as the store can make it, and removing it again does no harm", async () => {
      const { store, save, name, ids } = await secretOf("A", "B");
      await store.versions.remove(name, ids[0]);
      await store.versions.remove(name, ids[0]);
      const isReadable = traitsOf(server().config.type).removal === "unlabelled";
      expect((await store.versions.list(name))[1]).toMatchObject({ version: ids[0], isRemovable: false, isReadable });
      expect((await store.versions.read(name, ids[0]))?.version).toBe(isReadable ? ids[0] : undefined);
      expect(textOf(await store.read(name))).toBe("B");
      expect(ids).not.toContain((await save(name, "C")).version);
    });

    test("the current version is never removed", async () => {
      const { store, name, ids } = await secretOf("A", "B");
      await expect(store.versions.remove(name, ids[1])).rejects.toThrow("not older than the current one");
      expect(textOf(await store.read(name))).toBe("B");
    });

    test.each([false, true])("a hold makes no version and outlasts every write (shared: %s)", async (shared) => {
      const { store, over, save, name, holdOf } = await secretOf("good", "bad");
      expect(await holdOf()).toBeUndefined();
      const base = await store.read(name);
      await store.marks.writeHold(name, MARK);
      expect(await server().versions(name)).toEqual(["good", "bad"]);
      expect((await over(name, base, "good", shared)).outcome).toBe("written");
      expect(await holdOf()).toBe(MARK);
      await save(name, "later", shared);
      await server().put(name, "theirs");
      expect(await holdOf()).toBe(MARK);
      expect((await store.versions.list(name)).flatMap(({ foreignLabels }) => foreignLabels)).toEqual([]);
    });

    test("a hold can be replaced and cleared", async () => {
      const { store, save, name, holdOf } = await secretOf("A", "B");
      await store.marks.writeHold(name, MARK);
      await store.marks.writeHold(name, "second");
      expect(await holdOf()).toBe("second");
      await save(name, "C");
      await store.marks.writeHold(name, "third");
      expect(await holdOf()).toBe("third");
      await store.marks.writeHold(name, undefined);
      await store.marks.writeHold(name, undefined);
      expect(await holdOf()).toBeUndefined();
    });

    test("a hold outlasts the removal of all earlier versions", async () => {
      const { store, save, name, ids, holdOf } = await secretOf("good", "bad");
      await store.marks.writeHold(name, MARK);
      await save(name, "good");
      for (const id of ids) await store.versions.remove(name, id);
      expect(await holdOf()).toBe(MARK);
      expect((await store.versions.list(name)).filter(({ isRemovable }) => isRemovable)).toEqual([]);
    });

    if (!permissions) return;

    test("a missing secret has no versions", async () => {
      expect(await (await connect()).store.versions.list(freshName())).toEqual([]);
    });

    test("a rotation before any call of a removal stays current", async () => {
      const { store, name, ids } = await secretOf("A", "B");
      let rotations = 0;
      server().before = async () => {
        await server().put(name, `rotation ${++rotations}`);
      };
      await store.versions.remove(name, ids[0]);
      server().heal();
      expect(textOf(await store.read(name))).toBe(`rotation ${rotations}`);
    });

    test("a sync's permissions are enough to see a hold, and a denied look is an error", async () => {
      const { store, save, name, ids, holdOf } = await secretOf("good", "bad");
      await store.marks.writeHold(name, MARK);
      await save(name, "good");
      await store.versions.remove(name, ids[1]);
      for (const operation of beyondSync) server().deny(operation);
      expect(await holdOf()).toBe(MARK);

      // Where the value's own read shows the hold, no further call can be denied.
      await server().put(name, "theirs");
      const current = await store.read(name);
      server().inject("deny", Infinity);
      expect(await store.marks.readHold(name, current).catch(({ kind }) => kind)).toBeOneOf([MARK, "denied"]);
    });

    test("a denied removal or hold names its permission", async () => {
      const { store, name, ids } = await secretOf("A", "B");
      server().inject("deny", Infinity, (call) => call.write);
      await expect(store.versions.remove(name, ids[0])).rejects.toThrow(permissions.remove);
      await expect(store.marks.writeHold(name, MARK)).rejects.toThrow(permissions.hold);
    });
  });
}
