// What a pass in place may expect of the mark of the accepted version, on every store that has one.
import { describe, expect, test } from "vitest";
import { freshName, storeTools, textOf } from "./contract.ts";

const LONGEST_NOTE = "0123456789abcde-".repeat(10);
const PART = "0a1b2c3d";

/** `permission` is what a denied write must name. It is left out where `server()` cannot inject faults. */
export function acceptedContract(server, { permission = undefined, idleCalls = 0 } = {}) {
  describe("the accepted mark", () => {
    const connect = storeTools(server);

    /** A secret in which a job stored "good", and which was then accepted. */
    async function inPlace() {
      const tools = await connect();
      const name = freshName();
      const { accepted } = tools.store.marks;
      const deliver = async (text) => {
        await server().put(name, text);
        return tools.store.read(name);
      };
      const markOf = async (part = undefined) => accepted.read(name, await tools.store.read(name), part);
      const good = await deliver("good");
      expect(await markOf()).toBeUndefined();
      expect(await accepted.write(name, { value: good, note: "first" }, undefined)).toBe(true);
      return { ...tools, name, accepted, deliver, markOf, good };
    }

    test("names the current version once that is accepted, and makes no version", async () => {
      const { store, accepted, name } = await inPlace();
      const current = await store.read(name);
      const mark = await accepted.read(name, current);
      expect(mark).toMatchObject({ version: current.version, note: "first" });
      expect(mark.value).toBe(current);
      expect(mark.delivery).toBeUndefined();
      expect(await server().versions(name)).toEqual(["good"]);
      expect(await store.list(name)).toEqual([name]);
      expect(((await store.versions?.list(name)) ?? []).flatMap(({ foreignLabels }) => foreignLabels)).toEqual([]);
    });

    test("keeps the accepted value however often a job writes", async () => {
      const { deliver, markOf, good } = await inPlace();
      for (let round = 0; round < 12; round++) await deliver(`junk ${round}`);
      const mark = await markOf();
      expect(mark).toMatchObject({ version: good.version, note: "first" });
      expect(textOf(mark.value)).toBe("good");
      expect(Math.abs(mark.currentWrittenAt - Date.now())).toBeLessThan(3_600_000);
    });

    test("an undo keeps the delivery readable, at each of its steps", async () => {
      const { store, accepted, over, name, deliver, markOf } = await inPlace();
      const early = await deliver("early");
      const before = await markOf();
      const note = LONGEST_NOTE;
      expect(await accepted.write(name, { value: before.value, delivery: early, note }, before)).toBe(true);
      const noted = await markOf();
      expect(noted).toMatchObject({ version: before.version, delivery: early.version, note });

      const { version } = await over(name, early, "good", true);
      const value = { state: "present", version, content: before.value.content };
      const earlier = { ...before, delivery: early.version, note };
      expect(await accepted.write(name, { value, delivery: early.version, note: "" }, earlier)).toBe(true);
      const after = await markOf();
      expect(after).toMatchObject({ version: (await store.read(name)).version, delivery: early.version, note: "" });
      expect(textOf(await accepted.readDelivery(name, after))).toBe("early");

      // The same delivery again is a newer version, so it can be accepted.
      const again = await deliver("early");
      expect(await accepted.write(name, { value: again, note: "" }, await markOf())).toBe(true);
      expect(await markOf()).toMatchObject({ version: again.version, delivery: undefined });
    });

    test("a write fails when the version or the note has changed since its read", async () => {
      const { accepted, name, deliver, markOf, good } = await inPlace();
      const first = await markOf();
      expect(await accepted.write(name, { value: good, note: "other" }, undefined)).toBe(false);
      expect(await accepted.write(name, { value: good, note: "second" }, first)).toBe(true);
      expect(await accepted.write(name, { value: good, note: "late" }, first)).toBe(false);
      const second = await markOf();
      const renewal = await deliver("renewal");
      expect(await accepted.write(name, { value: renewal, note: "late" }, first)).toBe(false);
      expect(await accepted.write(name, { value: renewal, note: "second" }, second)).toBe(true);
      expect(await accepted.write(name, { value: renewal, note: "late" }, second)).toBe(false);
      expect(await markOf()).toMatchObject({ version: renewal.version, note: "second" });
    });

    test("never moves to an older version", async () => {
      const { accepted, name, deliver, markOf, good } = await inPlace();
      const renewal = await deliver("renewal");
      await accepted.write(name, { value: renewal, note: "" }, await markOf());
      expect(await accepted.write(name, { value: good, note: "" }, await markOf())).toBe(false);
      expect((await markOf()).version).toBe(renewal.version);
    });

    test("can name a version that a job has since replaced", async () => {
      const { accepted, name, deliver, markOf } = await inPlace();
      const renewal = await deliver("renewal");
      const before = await markOf();
      await deliver("junk");
      expect(await accepted.write(name, { value: renewal, note: "" }, before)).toBe(true);
      expect(textOf((await markOf()).value)).toBe("renewal");
    });

    test("each part has a mark of its own, and a hold disturbs none", async () => {
      const { store, accepted, name, deliver, markOf } = await inPlace();
      const renewal = await deliver("renewal");
      expect(await markOf(PART)).toBeUndefined();
      expect(await accepted.write(name, { value: renewal, note: LONGEST_NOTE }, undefined, PART)).toBe(true);
      const hold = `${LONGEST_NOTE}0123456789`;
      await store.marks.writeHold(name, hold);
      const current = await store.read(name);
      expect(await store.marks.readHold(name, current)).toBe(hold);
      expect(await markOf(PART)).toMatchObject({ version: current.version, note: LONGEST_NOTE });
      expect(textOf((await markOf()).value)).toBe("good");
    });

    if (!permission) return;

    test(`reading it costs ${idleCalls} calls while the current version is accepted`, async () => {
      const { store, accepted, name } = await inPlace();
      const current = await store.read(name);
      const before = server().calls.length;
      await accepted.read(name, current);
      expect(server().calls.length - before).toBe(idleCalls);
    });

    test("a denial is an error, and a write's names the permission", async () => {
      const { accepted, name, deliver, markOf } = await inPlace();
      const renewal = await deliver("renewal");
      const before = await markOf();
      server().inject("deny", Infinity, (call) => call.write);
      await expect(accepted.write(name, { value: renewal, note: "" }, before)).rejects.toThrow(permission);
      server().inject("deny", Infinity);
      await expect(accepted.read(name, renewal)).rejects.toThrow("denied");
    });

    test("a write that dies at any call leaves the old mark or the new", async () => {
      for (let survivors = 0, isDone = false; !isDone; survivors++) {
        const { accepted, name, deliver, markOf, good } = await inPlace();
        const renewal = await deliver("renewal");
        const before = await markOf();
        let calls = 0;
        server().before = () => (calls++ < survivors ? undefined : "deny");
        await accepted.write(name, { value: renewal, note: "second" }, before).catch(() => {});
        isDone = calls <= survivors;
        server().heal();
        const mark = await markOf();
        expect([`${good.version} first`, `${renewal.version} second`]).toContain(`${mark.version} ${mark.note}`);
        expect(await accepted.write(name, { value: renewal, note: "third" }, mark)).toBe(true);
        expect((await markOf()).note).toBe("third");
      }
    });
  });
}
