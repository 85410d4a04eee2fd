import { chmodSync, chownSync, existsSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { StoreError } from "../../src/model/errors.ts";
import { scratch } from "../support/cli.ts";
import { filesIn, openFiles } from "./file-tools.ts";

const isRoot = process.getuid() === 0;
const NOBODY = 65534;

function useUmask(mask) {
  const before = process.umask(mask);
  onTestFinished(() => {
    process.umask(before);
  });
}

/** Runs `work` as a user who owns the root and may give no file away. */
async function unprivileged(root, work) {
  if (!isRoot) return work();
  for (const path of ["", ...readdirSync(root, { recursive: true })]) chownSync(join(root, path), NOBODY, 0);
  process.seteuid(NOBODY);
  try {
    return await work();
  } finally {
    process.seteuid(0);
  }
}

test("a file gets its mode whatever the umask, and its versions stay private", async () => {
  useUmask(0o077);
  const { store, write, mode, root } = await filesIn();
  await write("A", { access: { mode: 0o644 } });
  expect(mode("a")).toBe(0o644);
  expect((await store.read("a")).isWorldReadable, "within a private folder").toBe(false);
  chmodSync(root, 0o755);
  expect((await store.read("a")).isWorldReadable).toBe(true);
  await write("B", { access: { mode: 0o440 } });
  expect(mode("a")).toBe(0o440);
  expect((await store.read("a")).isWorldReadable).toBe(false);
  expect(mode(".versions")).toBe(0o700);
  expect(mode(".versions/a/1")).toBe(0o600);
  expect(mode(".versions/a/2")).toBe(0o600);
});

test.each([
  [{ mode: 0o640 }, 0o711],
  [{ owner: userInfo().username }, 0o711],
  [{ mode: 0o400 }, 0o700],
  [undefined, 0o700],
])("with access %j, the folders that a write creates get mode %i, and no others change", async (access, expected) => {
  useUmask(0o077);
  const folder = scratch();
  const store = await openFiles(join(folder, "srv/tls"));
  await store.write("shop/live/key", { content: Buffer.from("K"), base: { state: "absent" }, access });
  const mode = (path) => statSync(join(folder, path)).mode & 0o777;
  for (const path of ["srv", "srv/tls", "srv/tls/shop", "srv/tls/shop/live"]) expect(mode(path), path).toBe(expected);
  expect(mode("")).toBe(0o700);
  expect(mode("srv/tls/.versions")).toBe(0o700);
});

test("a folder that was created for a private file is opened for a later file's readers", async () => {
  useUmask(0o077);
  const folder = scratch();
  const store = await openFiles(join(folder, "tls"));
  const write = (name, access) => store.write(name, { content: Buffer.from("K"), base: { state: "absent" }, access });
  const mode = (path) => statSync(join(folder, path)).mode & 0o777;
  for (const name of ["shop/key", "keys/key", "changed/key"]) await write(name, undefined);
  chmodSync(join(folder, "tls/changed"), 0o750);
  for (const name of ["shop/crt", "changed/crt"]) await write(name, { mode: 0o644 });
  expect(mode("tls")).toBe(0o711);
  expect(mode("tls/shop")).toBe(0o711);
  expect(mode("tls/keys")).toBe(0o700);
  expect(mode("tls/changed")).toBe(0o750);
  expect(mode("")).toBe(0o700);
});

describe.runIf(isRoot)("as root", () => {
  test.each([
    [
      { owner: "nobody", group: "daemon" },
      { uid: NOBODY, gid: 1 },
    ],
    [
      { owner: 1234, group: "5678" },
      { uid: 1234, gid: 5678 },
    ],
    [{ group: 5678 }, { uid: 11, gid: 5678 }],
    [{ owner: 0 }, { uid: 0, gid: 22 }],
  ])("%j is set, and the rest is kept from the file that is replaced", async (access, expected) => {
    const { root, write, mode } = await filesIn({ a: "old" });
    chownSync(join(root, "a"), 11, 22);
    chmodSync(join(root, "a"), 0o640);
    await write("A", { access });
    expect(statSync(join(root, "a"))).toMatchObject(expected);
    expect(mode("a")).toBe(0o640);
    expect(statSync(join(root, ".versions/a/2"))).toMatchObject({ uid: 0, gid: 0 });
  });

  test("a wrong owner and group are put right", async () => {
    const { root, store } = await filesIn({ a: "A" });
    expect(await store.files.fixAccess("a", { owner: 1234, group: 5678 }, {})).toBe(true);
    expect(statSync(join(root, "a"))).toMatchObject({ uid: 1234, gid: 5678 });
  });
});

test("a wrong mode is put right with no new version, and a dry run only tells", async () => {
  const { store, write, mode, versions } = await filesIn();
  const access = { mode: 0o640, owner: userInfo().username };
  expect(await store.files.fixAccess("a", access, {})).toBe(false);
  await write("A");
  expect(await store.files.fixAccess("a", access, { dryRun: true })).toBe(true);
  expect(mode("a")).toBe(0o600);
  expect(await store.files.fixAccess("a", access, {})).toBe(true);
  expect(mode("a")).toBe(0o640);
  expect(await store.files.fixAccess("a", access, {})).toBe(false);
  expect(versions()).toEqual(["1=A"]);
});

test("access is changed neither through a symlink nor outside the root", async () => {
  const { root, store, mode } = await filesIn({ real: "A" });
  const outside = scratch({ key: "K" });
  chmodSync(join(root, "real"), 0o600);
  chmodSync(join(outside, "key"), 0o600);
  symlinkSync("real", join(root, "a"));
  symlinkSync(outside, join(root, "out"));
  await expect(store.files.fixAccess("a", { mode: 0o644 }, {})).rejects.toThrow("it is a symlink");
  await expect(store.files.fixAccess("out/key", { mode: 0o644 }, {})).rejects.toThrow("outside the store's root");
  expect(mode("real")).toBe(0o600);
  expect(mode("out/key")).toBe(0o600);
});

test.each([
  [{ owner: "no-such-user" }, "its `owner` is not in /etc/passwd"],
  [{ group: "no-such-group" }, "its `group` is not in /etc/group"],
  [{ group: "" }, "its `group` is not in /etc/group"],
])("%j is an error, and nothing is written", async (access, message) => {
  const { root, write, text } = await filesIn({ a: "old" });
  await expect(write("A", { access })).rejects.toThrow(message);
  expect(text("a")).toBe("old");
  expect(existsSync(join(root, ".versions"))).toBe(false);
});

test("an owner that may not be set leaves the file, its mode and its versions as they were", async () => {
  const { root, store, write, text, mode, versions } = await filesIn();
  await write("A", { access: { mode: 0o640 } });
  const access = { mode: 0o400, owner: 1234 };
  await unprivileged(root, async () => {
    const writing = write("B", { access });
    await expect(writing).rejects.toBeInstanceOf(StoreError);
    await expect(writing).rejects.toThrow("may not set that `owner` or `group`");
    await expect(store.files.fixAccess("a", access, {})).rejects.toThrow("may not set that `owner` or `group`");
  });
  expect(text("a")).toBe("A");
  expect(mode("a")).toBe(0o640);
  expect(versions()).toEqual(["1=A"]);
  expect(readdirSync(root)).toEqual([".versions", "a"]);
});
