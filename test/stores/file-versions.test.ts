import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { open as fileStore } from "../../src/stores/file/store.ts";
import { certcanon, scratch, writeFiles } from "../support/cli.ts";
import { jsonFormat } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

function folder(files = {}, options = {}) {
  const root = scratch(files);
  const store = fileStore({ type: "file", root, create: true, settleSeconds: 0, followOutside: false, ...options });
  const text = (path) => readFileSync(join(root, path), "utf8");
  return {
    root,
    store,
    text,
    mode: (path) => statSync(join(root, path)).mode & 0o777,
    write: async (value, name = "a", base = undefined) =>
      store.write(name, { content: Buffer.from(value), base: base ?? (await store.read(name)) }),
    versions: () => readdirSync(join(root, ".versions/a")).map((entry) => `${entry}=${text(`.versions/a/${entry}`)}`),
  };
}

test("a new file and its versions are private, and an existing one keeps its mode", async () => {
  const { root, write, mode } = folder();
  await write("A", "tls/a");
  expect(["tls/a", ".versions", ".versions/tls/a/1"].map(mode)).toEqual([0o600, 0o700, 0o600]);
  chmodSync(join(root, "tls/a"), 0o644);
  await write("B", "tls/a");
  expect(["tls/a", ".versions/tls/a/2"].map(mode)).toEqual([0o644, 0o600]);
  expect(readdirSync(join(root, "tls"))).toEqual(["a"]);
});

test("all that a file held is kept, other writers' values too", async () => {
  const { root, store, write, versions } = folder({ a: "theirs" });
  for (const value of ["A", "B", "A"]) await write(value);
  writeFiles(root, { a: "edited" });
  expect((await store.read("a")).version).toBe("5");
  expect(await write("C")).toEqual({ outcome: "written", version: "6" });
  expect(versions()).toEqual(["1=theirs", "2=A", "3=B", "4=A", "5=edited", "6=C"]);
  const history = [];
  for await (const { version } of store.history("a")) history.push(version);
  expect(history).toEqual(["5", "4", "3", "2", "1"]);
});

test("a write on a base that has changed is a conflict", async () => {
  const { root, store, write, text } = folder();
  const absent = await store.read("a");
  writeFiles(root, { a: "first" });
  const first = await store.read("a");
  writeFiles(root, { a: "second" });
  for (const base of [absent, first]) expect(await write("ours", "a", base)).toEqual({ outcome: "conflict" });
  expect(text("a")).toBe("second");
});

test("a write that died before publishing is finished as the same version, and its leftovers go", async () => {
  const leftovers = { ".certcanon-dead": "B", ".versions/a/.certcanon-dead": "" };
  const { root, store, write, versions } = folder({ a: "A", ".versions/a/1": "A", ".versions/a/2": "B", ...leftovers });
  utimesSync(join(root, ".versions/a/.certcanon-dead"), 1000, 1000);
  expect((await store.read("a")).version).toBe("1");
  expect(await write("B")).toEqual({ outcome: "written", version: "2" });
  expect([versions(), readdirSync(root)]).toEqual([
    ["1=A", "2=B"],
    [".versions", "a"],
  ]);
});

test("nothing is written to a symlink, or through one that leaves the root", async () => {
  const { root, write } = folder({ real: "A" });
  const outside = scratch();
  symlinkSync("real", join(root, "a"));
  symlinkSync("gone", join(root, "dangling"));
  symlinkSync(outside, join(root, "out"));
  for (const name of ["a", "dangling", "out/deep/a"])
    await expect(write("B", name)).rejects.toMatchObject({ code: "unstorable" });
  expect(readdirSync(outside)).toEqual([]);
});

test("`create: false` writes only into a file that exists", async () => {
  const { write, text } = folder({ a: "" }, { create: false });
  await expect(write("B", "b")).rejects.toThrow("create: false");
  await write("A");
  expect(text("a")).toBe("A");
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
