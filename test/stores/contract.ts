// What the engine may expect of any store. Each store runs this through its real client.

import { afterEach, describe, expect, test } from "vitest";
import { StoreError } from "../../src/model/errors.ts";
import { STORE_KINDS, storeEntry, storeOptions } from "../../src/stores/registry.ts";
import { IMPATIENT } from "../support/fakes/control.ts";

export const open = (config, context = {}) =>
  storeEntry("test", storeOptions.parse(config), process.cwd()).open({ ...IMPATIENT, ...context });

export const traitsOf = (type) => STORE_KINDS.find(({ options }) => options.shape.type.value === type).traits;

export const textOf = ({ content }) => (content instanceof Map ? content.get("value").bytes : content)?.toString();

/** Writes text over a snapshot: in the field `value`, where the store holds fields. */
export function writeOver(store, type, name, base, text, shared = false) {
  const bytes = Buffer.from(text);
  const content = traitsOf(type).valueType === "fields" ? new Map([["value", { bytes }]]) : bytes;
  return store.write(name, { content, base, shared, contentType: "application/x-pem-file" });
}

/** The readable versions before the current one, newest first. */
export async function* earlierVersions({ versions }, name) {
  const listed = await versions.list(name);
  for (const { version, isReadable } of listed.slice(listed.findIndex(({ isCurrent }) => isCurrent) + 1)) {
    if (isReadable) yield versions.read(name, version);
  }
}

let names = 0;
export const freshName = () => `secret-${process.pid}-${++names}-x`;

/** The tools that the contract and each store's own tests share. `server()` gives the running server. */
export function storeTools(server) {
  const opened = [];
  afterEach(async () => {
    server().heal?.();
    await Promise.all(opened.splice(0).map((store) => store.close?.()));
  });
  return async (settings = {}, context = {}) => {
    const store = await open({ ...server().config, ...settings }, context);
    opened.push(store);
    const over = (name, base, text, shared) => writeOver(store, server().config.type, name, base, text, shared);
    const save = async (name, text, shared) => over(name, await store.read(name), text, shared);
    return { store, over, save };
  };
}

/** `server()` gives `config`, `put`, `current` and `versions`, as in support/fakes/control.ts. */
export function storeContract(server, { history = true, listed = 130 } = {}) {
  describe("the store contract", () => {
    const connect = storeTools(server);

    test("a missing secret is absent, and a write creates it", async () => {
      const [{ store, save }, name] = [await connect(), freshName()];
      expect((await store.read(name)).state).toBe("absent");
      const text = 'two\r\nlines, "quoted" \\ é\n';
      const result = await save(name, text);
      expect(result).toEqual({ outcome: "written", version: expect.stringMatching(/./) });
      const stored = await store.read(name);
      expect(stored.version).toEqual(result.version);
      expect(textOf(stored)).toEqual(text);
      expect(await server().current(name)).toEqual(text);
    });

    test.each([false, true])("A→B→A makes three versions and ends on A (shared: %s)", async (shared) => {
      const [{ store, save }, name] = [await connect(), freshName()];
      const results = [await save(name, "A", shared), await save(name, "B", shared), await save(name, "A", shared)];
      for (const result of results) expect(result).toEqual({ outcome: "written", version: expect.any(String) });
      expect(new Set(results.map(({ version }) => version)).size).toBe(3);
      expect(textOf(await store.read(name))).toBe("A");
      expect(await server().versions(name)).toEqual(["A", "B", "A"]);
    });

    test("a shared write over a version that is no longer current is a conflict", async () => {
      const [{ store, over }, name] = [await connect(), freshName()];
      await server().put(name, "first");
      const base = await store.read(name);
      await server().put(name, "theirs");
      expect(await over(name, base, "ours", true)).toEqual({ outcome: "conflict" });
      expect(textOf(await store.read(name))).toBe("theirs");
    });

    test("a first write does not hide a secret that appeared meanwhile", async () => {
      const [{ store, over }, name] = [await connect(), freshName()];
      const base = await store.read(name);
      await server().put(name, "theirs");
      expect(await over(name, base, "ours")).toEqual({ outcome: "conflict" });
      expect(await server().current(name)).toBe("theirs");
    });

    test("`create: false` creates nothing, but writes into what exists", async () => {
      const [{ save }, name] = [await connect({ create: false }), freshName()];
      await expect(save(name, "A")).rejects.toThrow("create: false");
      expect(await server().current(name)).toBeUndefined();
      await server().put(name, "old");
      expect((await save(name, "new")).outcome).toBe("written");
    });

    test("a list is paged to the end and keeps to its prefix", async () => {
      const [{ store }, prefix] = [await connect(), freshName()];
      const expected = Array.from({ length: listed }, (_, index) => `${prefix}-${index}`);
      for (const name of [`other-${prefix}`, ...expected]) await server().put(name, "A");
      expect((await store.list(prefix)).sort()).toEqual(expected.sort());
      expect(await store.list(freshName())).toEqual([]);
    });

    test(history ? "history gives the earlier versions, newest first" : "it offers no history", async () => {
      const [{ store, save }, name] = [await connect(), freshName()];
      if (!history) return expect(store.versions).toBeUndefined();
      for await (const version of earlierVersions(store, name)) expect.unreachable(version);
      const saved = [];
      for (const text of ["A", "B", "C"]) saved.unshift([(await save(name, text)).version, text]);
      const earlier = [];
      for await (const version of earlierVersions(store, name)) earlier.push([version.version, textOf(version)]);
      expect(earlier).toEqual(saved.slice(1));
    });
  });
}

/** For stores behind a socket. `server()` also gives the faults of support/fakes/control.ts, and `block`. */
export function faultContract(server, { permissions }) {
  describe("the fault contract", () => {
    const connect = storeTools(server);
    const callsFor = (name) => server().calls.filter((call) => call.name === name);

    async function existing(settings) {
      const [tools, name] = [await connect(settings), freshName()];
      await server().put(name, "old");
      return { ...tools, name, base: await tools.store.read(name) };
    }

    test("a read is one call", async () => {
      const { name } = await existing();
      expect(callsFor(name)).toHaveLength(1);
    });

    test("a disabled or deleted secret is blocked, not absent", async () => {
      const { store, name } = await existing();
      await server().block(name);
      expect(await store.read(name)).toMatchObject({
        state: "blocked",
        reason: expect.stringMatching(/disabled|delet/),
      });
    });

    test("throttled reads and writes are retried, but not for ever", async () => {
      const { store, over, name, base } = await existing();
      server().inject("throttle", 3, (call) => call.write);
      expect((await over(name, base, "new")).outcome).toBe("written");
      expect(await server().versions(name)).toEqual(["old", "new"]);
      server().throttle(3);
      expect(textOf(await store.read(name))).toBe("new");
      server().throttle();
      await expect(store.read(name)).rejects.toThrow("throttled");
    });

    test("a read outlasts a dropped connection, and a store that stays down is an error", async () => {
      const { store, name } = await existing();
      server().inject("down", 2);
      expect(textOf(await store.read(name))).toBe("old");
      server().down();
      await expect(store.read(name)).rejects.toThrow(StoreError);
      server().heal();
      expect(textOf(await store.read(name))).toBe("old");
    });

    test("a write whose reply is lost is unknown and is not resent", async () => {
      const { store, over, name, base } = await existing();
      server().loseReplies();
      expect(await over(name, base, "new")).toEqual({ outcome: "unknown" });
      expect(callsFor(name).filter((call) => call.write)).toHaveLength(1);
      expect(textOf(await store.read(name))).toBe("new");
      expect(await server().versions(name)).toEqual(["old", "new"]);
    });

    test("a store that never answers meets the deadline", async () => {
      const { store } = await connect({ timeoutSeconds: 0.1 });
      server().hang();
      await expect(store.read(freshName())).rejects.toThrow("no answer within 0.1 s");
      await expect(store.list("")).rejects.toThrow("no answer within 0.1 s");
    });

    test("a denied call names the permission", async () => {
      const { store, over, name, base } = await existing();
      server().inject("deny", Infinity, (call) => call.write);
      await expect(over(name, base, "new")).rejects.toThrow(permissions.write);
      server().inject("deny", Infinity);
      await expect(store.read(name)).rejects.toThrow(permissions.read);
      await expect(store.list("")).rejects.toThrow(permissions.list);
    });

    test("a value that is too large is an error that does not quote it", async () => {
      const { over, name, base } = await existing();
      const error = await over(name, base, "KEY-BYTES ".repeat(300_000)).catch((thrown) => thrown);
      expect(error.message).toMatch(/rejected|does not accept|cannot take/);
      expect(`${error.stack} ${error.cause} ${JSON.stringify(error)}`).not.toContain("KEY-BYTES");
      expect(await server().current(name)).toBe("old");
    });

    test("a closed port is reported as such", async () => {
      const { store } = await connect({ endpoint: "http://127.0.0.1:9" });
      await expect(store.read(freshName())).rejects.toThrow("cannot be reached at 127.0.0.1:9 (");
    });
  });
}
