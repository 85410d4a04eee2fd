import { execFileSync } from "node:child_process";
import { mkdirSync, renameSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readSettled } from "../../src/stores/file/drop.ts";
import { listFiles } from "../../src/stores/file/listing.ts";
import { open as fileStore } from "../../src/stores/file/store.ts";
import { scratch } from "../support/cli.ts";

const open = (root, options = {}) =>
  fileStore({ type: "file", root, create: true, settleSeconds: 0, followOutside: false, ...options });
const textsOf = ({ files }) => Object.fromEntries(files.map(({ name, bytes }) => [name, `${bytes}`]));
const read = async (store, name) => textsOf(await store.readDrop(name, () => false));

function linked(files, links) {
  const root = scratch(files);
  for (const [path, target] of Object.entries(links)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    symlinkSync(target, join(root, path));
  }
  return root;
}

test("a folder is all files under it, less dot names and pipes", async () => {
  const root = scratch({ "shop/a": "A", "shop/sub/b": "B", "shop/.a.swp": "x", "shop/.git/c": "x" });
  execFileSync("mkfifo", [join(root, "shop/pipe")]);
  expect(await read(open(root), "shop")).toEqual({ a: "A", "sub/b": "B" });
  expect(await read(open(root), "shop/a")).toEqual({ "": "A" });
  expect(await open(root).readDrop("shop/a/below", () => false)).toBeUndefined();
});

test("a folder of over 1,000 files is too large, unless they are skipped", async () => {
  const store = open(
    scratch(Object.fromEntries(Array.from({ length: 1001 }, (_, index) => [`shop/logs/${index}`, ""]))),
  );
  await expect(read(store, "shop")).rejects.toMatchObject({ code: "too_large" });
  expect((await store.readDrop("shop", (path) => path === "logs")).files).toEqual([]);
});

describe("symlinks", () => {
  const certbot = () =>
    linked({ "archive/shop/cert2.pem": "new" }, { "live/shop/cert.pem": "../../archive/shop/cert2.pem" });

  test("are followed within the root, as certbot's are", async () => {
    expect(await read(open(certbot()), "live/shop")).toEqual({ "cert.pem": "new" });
  });

  test("leave the root only with followOutside", async () => {
    const live = join(certbot(), "live");
    await expect(read(open(live), "shop")).rejects.toThrow("followOutside");
    await expect(read(open(live), "shop/cert.pem")).rejects.toThrow("followOutside");
    await expect(open(live).read("shop/cert.pem")).rejects.toThrow("followOutside");
    expect(await read(open(live, { followOutside: true }), "shop")).toEqual({ "cert.pem": "new" });
  });

  test("do not reach a sibling whose name starts like the root's", async () => {
    const folder = linked({ "drops-private/key": "K" }, { "drops/shop/key": "../../drops-private/key" });
    await expect(read(open(join(folder, "drops")), "shop")).rejects.toThrow("outside");
  });

  test("may be the root itself, or form a loop of folders", async () => {
    const folder = linked({ "real/shop/a": "A" }, { root: "real", "real/shop/self": "." });
    expect(await read(open(join(folder, "root")), "shop")).toEqual({ a: "A" });
  });

  test("to nothing refuse the source, since a file is missing", () =>
    expect(read(open(linked({ "shop/a": "A" }, { "shop/key": "gone" })), "shop")).rejects.toMatchObject({
      code: "source_missing",
    }));

  test("of a Kubernetes volume never give files from both sides of a swap", async () => {
    const files = { "..1/crt": "old", "..1/key": "old", "..2/crt": "new", "..2/key": "new" };
    const root = linked(files, { "..data": "..1", "..next": "..2", crt: "..data/crt", key: "..data/key" });
    let isSwapped = false;
    function swapBetweenTheFiles(name) {
      if (name === "key" && !isSwapped) renameSync(join(root, "..next"), join(root, "..data"));
      isSwapped ||= name === "key";
      return false;
    }
    expect(textsOf(await open(root).readDrop("", swapBetweenTheFiles))).toEqual({ crt: "new", key: "new" });
  });
});

describe("settling", () => {
  const redate = (path, time) => utimesSync(path, time / 1000, time / 1000);

  test("a drop is read only once its newest file is old enough", async () => {
    const root = scratch({ "shop/crt": "new", "shop/key": "old" });
    vi.setSystemTime(statSync(join(root, "shop/key")).mtimeMs + 20);
    onTestFinished(() => vi.useRealTimers());
    const reading = read(open(root, { settleSeconds: 0.1 }), "shop");
    expect(await Promise.race([reading, sleep(150, "waiting")])).toBe("waiting");
    writeFileSync(join(root, "shop/key"), "new");
    vi.setSystemTime(statSync(join(root, "shop/key")).mtimeMs + 200);
    expect(await reading).toEqual({ crt: "new", key: "new" });
  });

  test.each([-7200, 7200])("a drop dated %i seconds from now is read at once", async (seconds) => {
    const root = scratch({ "shop/a": "A" });
    for (const path of ["shop/a", "shop"]) redate(join(root, path), Date.now() + seconds * 1000);
    expect(await read(open(root, { settleSeconds: 3600 }), "shop")).toEqual({ a: "A" });
  });

  test("a file that arrives during the read starts it over", async () => {
    const root = scratch({ crt: "C" });
    let listings = 0;
    function list() {
      if (++listings === 2) writeFileSync(join(root, "key"), "K");
      return listFiles(root);
    }
    expect(textsOf(await readSettled(list, 0))).toEqual({ crt: "C", key: "K" });
  });

  test("a drop that never comes to rest is reported", async () => {
    const root = scratch({ log: "" });
    onTestFinished(() => vi.useRealTimers());
    function list() {
      writeFileSync(join(root, "log"), "line\n", { flag: "a" });
      vi.setSystemTime(Date.now() + 20_000);
      return listFiles(root);
    }
    await expect(readSettled(list, 0)).rejects.toThrow("keep changing");
  });
});
