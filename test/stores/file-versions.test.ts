import { chmodSync, readdirSync, rmSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { certcanon, scratch, writeFiles } from "../support/cli.ts";
import { jsonFormat } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";
import { earlierVersions } from "./contract.ts";
import { filesIn, openFiles } from "./file-tools.ts";

test("a new file and its versions are private, and an existing one keeps its mode", async () => {
  const { root, write, mode } = await filesIn();
  await write("A", { name: "tls/a" });
  expect(mode("tls/a")).toBe(0o600);
  expect(mode(".versions")).toBe(0o700);
  expect(mode(".versions/tls/a/1")).toBe(0o600);
  chmodSync(join(root, "tls/a"), 0o644);
  await write("B", { name: "tls/a" });
  expect(mode("tls/a")).toBe(0o644);
  expect(mode(".versions/tls/a/2")).toBe(0o600);
  expect(readdirSync(join(root, "tls"))).toEqual(["a"]);
});

test("all that a file held is kept, other writers' values too", async () => {
  const { root, store, write, versions } = await filesIn({ a: "theirs" });
  for (const value of ["A", "B", "A"]) await write(value);
  writeFiles(root, { a: "edited" });
  expect((await store.read("a")).version).toBe("5");
  expect(await write("C")).toEqual({ outcome: "written", version: "6" });
  expect(versions()).toEqual(["1=theirs", "2=A", "3=B", "4=A", "5=edited", "6=C"]);
  const history = [];
  for await (const { version } of earlierVersions(store, "a")) history.push(version);
  expect(history).toEqual(["5", "4", "3", "2", "1"]);
});

test("a write on a base that has changed is a conflict", async () => {
  const { root, store, write, text } = await filesIn();
  const absent = await store.read("a");
  writeFiles(root, { a: "first" });
  const first = await store.read("a");
  writeFiles(root, { a: "second" });
  for (const base of [absent, first]) expect(await write("ours", { base })).toEqual({ outcome: "conflict" });
  expect(text("a")).toBe("second");
});

test("a write that died before publishing is finished as the same version, and its leftovers go", async () => {
  const leftovers = { ".certcanon-dead": "B", ".versions/a/.certcanon-dead": "" };
  const { root, store, write, versions } = await filesIn({
    a: "A",
    ".versions/a/1": "A",
    ".versions/a/2": "B",
    ...leftovers,
  });
  utimesSync(join(root, ".versions/a/.certcanon-dead"), 1000, 1000);
  expect((await store.read("a")).version).toBe("1");
  expect(await write("B")).toEqual({ outcome: "written", version: "2" });
  expect(versions()).toEqual(["1=A", "2=B"]);
  expect(readdirSync(root)).toEqual([".versions", "a"]);
});

test.each([
  ["a write that died is removed", { ".versions/a/.certcanon-dead": "" }, ["1=A", "2=C"]],
  ["a file that was set back stays", {}, ["1=A", "2=B", "3=C"]],
])("a version ahead of the file after %s", async (_, leftovers, expected) => {
  const { write, versions } = await filesIn({ a: "A", ".versions/a/1": "A", ".versions/a/2": "B", ...leftovers });
  await write("C");
  expect(versions().filter((entry) => !entry.startsWith("."))).toEqual(expected);
});

test("nothing is written to a symlink, or through one that leaves the root", async () => {
  const { root, write } = await filesIn({ real: "A" });
  const outside = scratch();
  symlinkSync("real", join(root, "a"));
  symlinkSync("gone", join(root, "dangling"));
  symlinkSync(outside, join(root, "out"));
  for (const name of ["a", "dangling", "out/deep/a"])
    await expect(write("B", { name })).rejects.toMatchObject({ code: "unstorable" });
  expect(readdirSync(outside)).toEqual([]);
});

test("`create: false` writes only into a file that exists", async () => {
  const { write, text } = await filesIn({ a: "" }, { create: false });
  await expect(write("B", { name: "b" })).rejects.toThrow("create: false");
  await write("A");
  expect(text("a")).toBe("A");
});

test.each([
  [{ addsKey: true }, 0o640],
  [{ addsKey: true, access: { mode: 0o644 } }, 0o644],
  [{}, 0o644],
])("a write with %j over a file that all can read gives it mode %d", async (request, expected) => {
  const { root, store, mode } = await filesIn({ a: "" });
  chmodSync(join(root, "a"), 0o644);
  await store.write("a", { content: Buffer.from("A"), base: await store.read("a"), ...request });
  expect(mode("a")).toBe(expected);
});

describe("a prepared write", () => {
  async function prepared() {
    const files = await filesIn();
    await files.write("old");
    const request = { content: Buffer.from("new"), base: await files.store.read("a") };
    const cleanUp = await files.store.files.prepare("a", request);
    expect(files.text("a")).toBe("old");
    return { ...files, request, cleanUp };
  }

  test("needs only a rename", async () => {
    const { root, store, request, cleanUp, versions } = await prepared();
    const staged = statSync(
      join(
        root,
        readdirSync(root).find((name) => name.startsWith(".certcanon-")),
      ),
    );
    expect(await store.write("a", { ...request })).toEqual({ outcome: "written", version: "2" });
    await cleanUp();
    expect(statSync(join(root, "a")).ino).toBe(staged.ino);
    expect(versions()).toEqual(["1=old", "2=new"]);
  });

  test("is archived again if another process has discarded the same value", async () => {
    const { root, store, request, versions } = await prepared();
    const discard = await (await openFiles(root)).files.prepare("a", request);
    await discard();
    expect(await store.write("a", request)).toEqual({ outcome: "written", version: "2" });
    expect(versions()).toEqual(["1=old", "2=new"]);
  });

  test("that a job overtakes leaves no version", async () => {
    const { root, store, request, versions } = await prepared();
    writeFiles(root, { a: "theirs" });
    expect(await store.write("a", request)).toEqual({ outcome: "conflict" });
    expect(versions()).toEqual(["1=old"]);
  });

  test("that is not made leaves nothing", async () => {
    const { root, cleanUp, versions } = await prepared();
    await cleanUp();
    expect(versions()).toEqual(["1=old"]);
    expect(readdirSync(root)).toEqual([".versions", "a"]);
  });
});

test("a deleted file is listed on request, for as long as it has versions", async () => {
  const { root, store, write } = await filesIn();
  for (const name of ["a", "tls/b"]) await write("A", { name });
  for (const path of ["a", "tls"]) rmSync(join(root, path), { recursive: true });
  expect(await store.list("")).toEqual([]);
  expect(await store.list("", { withDeleted: true })).toEqual(["a", "tls/"]);
  expect(await store.list("tls/", { withDeleted: true })).toEqual(["tls/b"]);
});

test("a job's copy that keeps its old date still counts as just written", async () => {
  const { root, store } = await filesIn({ a: "good" });
  await store.marks.accepted.write("a", { value: await store.read("a"), note: "" }, undefined);
  writeFiles(root, { a: "half" });
  utimesSync(join(root, "a"), 1000, 1000);
  const { currentWrittenAt } = await store.marks.accepted.read("a", await store.read("a"));
  expect(currentWrittenAt).toBe(Math.floor(statSync(join(root, "a")).ctimeMs));
});

test("a file's stamp changes with its marks", async ({ onTestFinished }) => {
  const { store } = await filesIn({ a: "good" });
  // A file that has just changed has no stamp.
  vi.setSystemTime(Date.now() + 60_000);
  onTestFinished(() => vi.useRealTimers());
  const before = await store.changes.stamp("a");
  await store.marks.accepted.write("a", { value: await store.read("a"), note: "" }, undefined);
  expect(await store.changes.stamp("a")).not.toBeOneOf([before, undefined]);
});

test("racing processes make one version of each secret", async () => {
  const leaf = site();
  const names = Array.from({ length: 20 }, (_, index) => `${index}`);
  const fleet = project(
    { name: "{name}", from: "drops:{name}.pem", to: [{ secret: "store:{name}" }] },
    Object.fromEntries(names.map((name) => [`drops/${name}.pem`, combined(leaf)])),
  );
  const passes = await Promise.all([1, 2, 3].map(() => certcanon(["sync", "-c", fleet.config])));
  expect(passes.map(({ status }) => status)).toEqual([0, 0, 0]);
  const paths = names.flatMap((name) => [name, `.versions/${name}/1`]);
  expect(fleet.contents()).toEqual(Object.fromEntries(paths.map((path) => [path, jsonFormat(leaf, issuing)])));
});

const listed = async (store) => (await store.versions.list("a")).map(({ version }) => version);
const LONG_AGO = 1000;

test("versions are listed newest first, with the time at which each was written", async () => {
  const { root, store, write } = await filesIn({ a: "theirs" });
  utimesSync(join(root, "a"), LONG_AGO, LONG_AGO);
  await write("A");
  writeFiles(root, { a: "edited" });
  expect(await store.versions.list("a")).toMatchObject([
    { version: "3", isCurrent: true, isReadable: true, isRemovable: false, writtenAt: expect.any(Number) },
    { version: "2", isCurrent: false, isReadable: true, isRemovable: true },
    { version: "1", isCurrent: false, writtenAt: LONG_AGO * 1000 },
  ]);
  expect(`${(await store.versions.read("a", "1")).content}`).toBe("theirs");
  expect(`${(await store.versions.read("a", "3")).content}`).toBe("edited");
  for (const version of ["4", "../../a"]) expect(await store.versions.read("a", version)).toBeUndefined();
  expect(await store.versions.list("b")).toEqual([]);
});

test("another writer's value that is accepted outlasts that writer's next one", async () => {
  const { root, store, versions } = await filesIn({ a: "first" });
  await store.marks.accepted.write("a", { value: await store.read("a"), note: "n" }, undefined);
  writeFiles(root, { a: "second" });
  expect(versions()).toEqual([".accepted.1=1_1__n\n", "1=first"]);
  expect((await store.read("a")).version).toBe("2");
  expect(`${(await store.versions.read("a", "1")).content}`).toBe("first");
});

describe("removing a version", () => {
  test("destroys it, and never the current one", async () => {
    const { store, write, versions } = await filesIn();
    for (const value of ["A", "B", "C"]) await write(value);
    for (const version of ["1", "2", "2", "../../a"]) await store.versions.remove("a", version);
    await expect(store.versions.remove("a", "3")).rejects.toThrow("current");
    expect(versions()).toEqual(["3=C"]);
    expect(await store.versions.read("a", "2")).toBeUndefined();
    expect(await write("D")).toEqual({ outcome: "written", version: "4" });
  });

  test.each([
    ["another writer replaced the file", (root) => writeFiles(root, { a: "theirs" }), ["3"], "4"],
    ["the file was deleted", (root) => rmSync(join(root, "a")), [], "3"],
  ])("lets no number be used again after %s", async (_, change, left, next) => {
    const { root, store, write, versions } = await filesIn();
    for (const value of ["A", "B"]) await write(value);
    change(root);
    for (const version of ["2", "1"]) await store.versions.remove("a", version);
    expect(versions()).toEqual(["2="]);
    expect(await listed(store)).toEqual(left);
    expect(await store.versions.read("a", "2")).toBeUndefined();
    expect(await write("C")).toEqual({ outcome: "written", version: next });
  });

  test("spares one that a write is about to publish, unless that write is long dead", async () => {
    const { root, store, versions } = await filesIn({ a: "A", ".versions/a/1": "A", ".versions/a/2": "B" });
    expect((await store.versions.list("a"))[0]).toMatchObject({ version: "2", isRemovable: false });
    await expect(store.versions.remove("a", "2")).rejects.toThrow("about to become");
    utimesSync(join(root, ".versions/a/2"), LONG_AGO, LONG_AGO);
    await store.versions.remove("a", "2");
    expect(versions()).toEqual(["1=A", "2="]);
    expect((await store.read("a")).version).toBe("1");
  });

  const LEFTOVERS = { ".certcanon-x": "key", ".versions/a/.certcanon-x": "", ".versions/a/.certcanon-y": "key" };

  test("takes the keys in temporary files along", async () => {
    const { root, store, write, versions } = await filesIn(LEFTOVERS);
    for (const value of ["A", "B"]) await write(value);
    await store.versions.remove("a", "1");
    expect(versions()).toEqual([".certcanon-x=", "2=B"]);
    expect(readdirSync(root)).toEqual([".versions", "a"]);
  });

  test("finds those of a dead write where there is no earlier version", async () => {
    const { root, store, versions } = await filesIn({ a: "A", ".versions/a/1": "A", ...LEFTOVERS });
    for (const path of Object.keys(LEFTOVERS)) utimesSync(join(root, path), LONG_AGO, LONG_AGO);
    expect(await listed(store)).toEqual(["1", "unfinished"]);
    await store.versions.remove("a", "unfinished");
    expect(versions()).toEqual(["1=A"]);
    expect(readdirSync(root)).toEqual([".versions", "a"]);
  });

  test("never costs a racing rotation its value or its version", async () => {
    const { store, write, text } = await filesIn();
    await write("value 0");
    for (let turns = 1; turns <= 12; turns++) {
      const { version: earlier } = await store.read("a");
      const rotation = write(`value ${turns}`);
      for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
      await store.versions.remove("a", `${earlier - 1}`);
      let result = await rotation;
      if (result.outcome === "conflict") result = await write(`value ${turns}`);
      expect(result).toEqual({ outcome: "written", version: `${turns + 1}` });
      expect(text("a")).toBe(`value ${turns}`);
      expect(text(`.versions/a/${result.version}`)).toBe(`value ${turns}`);
    }
  });

  test("removes nothing through a link that leaves the root", async () => {
    const { root, store } = await filesIn({ a: "A", ".versions/b/1": "" });
    const outside = scratch({ 1: "not ours" });
    symlinkSync(outside, join(root, ".versions/a"));
    await expect(store.versions.remove("a", "1")).rejects.toThrow("outside the store's root");
    expect(readdirSync(outside)).toEqual(["1"]);
  });
});

describe("a hold", () => {
  test("outlasts writes and removals, and is no version", async () => {
    const { store, write, text } = await filesIn();
    await write("A");
    expect(await store.marks.readHold("a")).toBeUndefined();
    await store.marks.writeHold("a", "mark-1");
    await write("B");
    await store.versions.remove("a", "1");
    expect(await store.marks.readHold("a")).toBe("mark-1");
    expect(text(".versions/a/.hold")).toBe('{"layout":1,"mark":"mark-1"}\n');
    expect(await listed(store)).toEqual(["2"]);
    await store.marks.writeHold("a", undefined);
    expect(await store.marks.readHold("a")).toBeUndefined();
  });

  test.each(["", "null", '{"layout":2,"mark":"m"}'])(
    "that reads %j is an error, and not taken for none",
    async (text) => {
      const { store } = await filesIn({ a: "A", ".versions/a/.hold": text });
      await expect(store.marks.readHold("a")).rejects.toThrow("remove that file to lift the hold");
    },
  );
});

test("many drops that settle at once cause no warning from Node", async ({ onTestFinished }) => {
  const warn = vi.spyOn(process, "emitWarning");
  onTestFinished(() => warn.mockRestore());
  const { store } = await filesIn({ a: "A" }, { settleSeconds: 0.2 });
  await Promise.all(Array.from({ length: 20 }, () => store.files.readDrop("a", () => false)));
  expect(warn).not.toHaveBeenCalled();
});
