import { execFileSync } from "node:child_process";
import { renameSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { attemptDrop } from "../../src/stores/file/drop.ts";
import { listFiles } from "../../src/stores/file/listing.ts";
import { readSettled } from "../../src/stores/settle.ts";
import { scratch } from "../support/cli.ts";
import { linked, openFiles } from "./file-tools.ts";

const textsOf = ({ files }) => Object.fromEntries(files.map(({ name, bytes }) => [name, `${bytes}`]));
const nothing = () => false;
const isLog = (path) => path.endsWith(".log");
const read = async (store, name, skip = nothing) => textsOf(await (await store).files.readDrop(name, skip));
const readListed = (list) => readSettled(async (settling) => attemptDrop(list, settling), 0, sleep);

function setClock(time) {
  vi.setSystemTime(time);
  onTestFinished(() => vi.useRealTimers());
}

test("a folder is all files under it, less dot names and pipes", async () => {
  const root = scratch({ "shop/a": "A", "shop/sub/b": "B", "shop/.a.swp": "x", "shop/.git/c": "x" });
  execFileSync("mkfifo", [join(root, "shop/pipe")]);
  expect(await read(openFiles(root), "shop")).toEqual({ a: "A", "sub/b": "B" });
  expect(await read(openFiles(root), "shop/a")).toEqual({ "": "A" });
  expect(await (await openFiles(root)).files.readDrop("shop/a/below", nothing)).toBeUndefined();
});

test("a folder of over 1,000 files is too large, unless they are skipped", async () => {
  const store = openFiles(
    scratch(Object.fromEntries(Array.from({ length: 1001 }, (_, index) => [`shop/logs/${index}`, ""]))),
  );
  await expect(read(store, "shop")).rejects.toMatchObject({ code: "too_large" });
  expect(await read(store, "shop", (path) => path === "logs")).toEqual({});
});

describe("symlinks", () => {
  const certbot = () =>
    linked({ "archive/shop/cert2.pem": "new" }, { "live/shop/cert.pem": "../../archive/shop/cert2.pem" });

  test("are followed within the root, as certbot's are", async () => {
    expect(await read(openFiles(certbot()), "live/shop")).toEqual({ "cert.pem": "new" });
  });

  test("leave the root only with followOutside", async () => {
    const live = join(certbot(), "live");
    await expect(read(openFiles(live), "shop")).rejects.toThrow("followOutside");
    await expect(read(openFiles(live), "shop/cert.pem")).rejects.toThrow("followOutside");
    await expect((await openFiles(live)).read("shop/cert.pem")).rejects.toThrow("followOutside");
    expect(await read(openFiles(live, { followOutside: true }), "shop")).toEqual({ "cert.pem": "new" });
  });

  test("do not reach a sibling whose name starts like the root's", async () => {
    const folder = linked({ "drops-private/key": "K" }, { "drops/shop/key": "../../drops-private/key" });
    await expect(read(openFiles(join(folder, "drops")), "shop")).rejects.toThrow("outside");
  });

  test("may be the root itself, or form a loop of folders", async () => {
    const folder = linked({ "real/shop/a": "A" }, { root: "real", "real/shop/self": "." });
    expect(await read(openFiles(join(folder, "root")), "shop")).toEqual({ a: "A" });
  });

  test("to nothing refuse the source, since a file is missing", () =>
    expect(read(openFiles(linked({ "shop/a": "A" }, { "shop/key": "gone" })), "shop")).rejects.toMatchObject({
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
    expect(await read(openFiles(root), "", swapBetweenTheFiles)).toEqual({ crt: "new", key: "new" });
  });
});

describe("settling", () => {
  const redate = (path, time) => utimesSync(path, time / 1000, time / 1000);

  test("a drop is read only once its newest file is old enough", async () => {
    const root = scratch({ "shop/crt": "new", "shop/key": "old" });
    setClock(statSync(join(root, "shop/key")).mtimeMs + 20);
    const reading = read(openFiles(root, { settleSeconds: 0.1 }), "shop");
    expect(await Promise.race([reading, sleep(150, "waiting")])).toBe("waiting");
    writeFileSync(join(root, "shop/key"), "new");
    vi.setSystemTime(statSync(join(root, "shop/key")).mtimeMs + 200);
    expect(await reading).toEqual({ crt: "new", key: "new" });
  });

  test.each([-7200, 7200])("a drop dated %i seconds from now is read at once", async (seconds) => {
    const root = scratch({ "shop/a": "A" });
    for (const path of ["shop/a", "shop"]) redate(join(root, path), Date.now() + seconds * 1000);
    expect(await read(openFiles(root, { settleSeconds: 3600 }), "shop")).toEqual({ a: "A" });
  });

  test("a file that is emptied for a rewrite, and still has its old time, is not read as empty", async () => {
    const root = scratch({ chain: "", done: "" });
    for (const path of ["chain", "done", ""]) redate(join(root, path), 1000);
    const attempt = async (settling) => attemptDrop(() => listFiles(root), settling);
    let waits = 0;
    async function wait(ms) {
      if (++waits === 1) writeFileSync(join(root, "chain"), "C");
      await sleep(ms);
    }
    expect(textsOf(await readSettled(attempt, 50, wait))).toEqual({ chain: "C", done: "" });
  });

  test("a file that arrives during the read starts it over", async () => {
    const root = scratch({ crt: "C" });
    let listings = 0;
    function list() {
      if (++listings === 2) writeFileSync(join(root, "key"), "K");
      return listFiles(root);
    }
    expect(textsOf(await readListed(list))).toEqual({ crt: "C", key: "K" });
  });

  test.each([
    ["is rewritten", (root) => writeFileSync(join(root, "crt"), "new C"), { crt: "new C" }],
    ["arrives", (root) => writeFileSync(join(root, "key"), "K"), { crt: "C", key: "K" }],
  ])("so does a file that %s in a drop that had long been still", async (_, change, expected) => {
    const root = scratch({ crt: "C" });
    redate(root, 1000);
    setClock(Date.now() + 3_600_000);
    let listings = 0;
    function list() {
      const listing = listFiles(root);
      if (++listings === 1) change(root);
      return listing;
    }
    expect(textsOf(await readListed(list))).toEqual(expected);
  });

  test.each(["job.log", ".job"])("a skipped %s that is made anew all the time holds up no read", async (name) => {
    const root = scratch({ "shop/crt": "C" });
    const store = await openFiles(root, { settleSeconds: 0.3 });
    const churn = setInterval(() => {
      rmSync(join(root, "shop", name), { force: true });
      writeFileSync(join(root, "shop", name), "line");
    }, 5);
    onTestFinished(() => clearInterval(churn));
    expect(await read(store, "shop", isLog)).toEqual({ crt: "C" });
  });

  test("closing the store ends the wait", async () => {
    const store = await openFiles(scratch({ "shop/crt": "C" }), { settleSeconds: 3600 });
    const reading = store.files.readDrop("shop", nothing);
    await Promise.all([store.close(), expect(reading).rejects.toThrow("the store was closed")]);
  });

  test("a drop that never comes to rest is reported", async () => {
    const root = scratch({ log: "" });
    onTestFinished(() => vi.useRealTimers());
    function list() {
      const listing = listFiles(root);
      writeFileSync(join(root, "log"), "line\n", { flag: "a" });
      vi.setSystemTime(Date.now() + 20_000);
      return listing;
    }
    await expect(readListed(list)).rejects.toThrow("keep changing");
  });
});

describe("a stamp", () => {
  test("is not given for a file so young that it could change again unseen", async () => {
    const root = scratch({ "shop/crt": "C" });
    setClock(statSync(join(root, "shop/crt")).ctimeMs + 100);
    expect(await (await openFiles(root)).changes.stamp("shop")).toBeUndefined();
  });

  test("changes with the files that count, and not with those that are skipped", async () => {
    const root = scratch({ "shop/crt": "C", "shop/job.log": "" });
    const store = await openFiles(root);
    setClock(Date.now() + 3_600_000);
    const before = await store.changes.stamp("shop", isLog);
    expect(before).toEqual(expect.any(String));
    renameSync(join(root, "shop/job.log"), join(root, "shop/old.log"));
    writeFileSync(join(root, "shop/.lock"), "");
    expect(await store.changes.stamp("shop", isLog)).toBe(before);
    renameSync(join(root, "shop/crt"), join(root, "shop/cert"));
    expect(await store.changes.stamp("shop", isLog)).not.toBe(before);
  });
});
