// A file store works on a thread of its own.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { Refusal, StoreError } from "../../src/model/errors.ts";
import { hasOnlyLocalMounts } from "../../src/stores/file/choose-runner.ts";
import { certcanon, scratch, writeFiles } from "../support/cli.ts";
import { eventually } from "../support/daemon.ts";
import { combined, site } from "../support/project.ts";
import { filesIn, hangReads, linked, openFiles } from "./file-tools.ts";

const DAEMON = { isDaemon: true };

/** Requests go to the thread once a turn of the event loop has brought no more. */
async function untilSent() {
  await nextTurn();
  await nextTurn();
}

test("values, exclusions and each kind of error cross from the thread as they are", async () => {
  const files = { "shop/crt": "C", "shop/logs/1": "x", "blocked/.versions": "" };
  const root = linked(files, { "shop/logs/gone": "nowhere", out: "..", loop: "loop" });
  const store = await openFiles(root, {}, DAEMON);
  const request = { content: Buffer.from("A"), base: { state: "absent" } };
  expect(await store.write("a", request)).toEqual({ outcome: "written", version: "1" });
  expect((await store.read("a")).content).toStrictEqual(Buffer.from("A"));

  const drop = await store.files.readDrop("shop", (path) => path === "logs");
  expect(drop.files).toEqual([{ name: "crt", bytes: Buffer.from("C") }]);
  await expect(store.files.readDrop("shop", () => false)).rejects.toThrow("logs/gone is a symlink to nothing");

  const outside = store.files.readDrop("out", () => false);
  await expect(outside).rejects.toBeInstanceOf(Refusal);
  await expect(outside).rejects.toMatchObject({ code: "source_missing" });
  await expect(store.versions.remove("a", "1")).rejects.toBeInstanceOf(StoreError);
  await expect(store.read("loop")).rejects.toThrow(`cannot read ${root}/loop: its symlinks form a loop (ELOOP).`);
});

test("a call that hangs ends at the deadline, the others go on, and its file recovers with it", async () => {
  const { root, store, write } = await filesIn({ b: "B" }, { timeoutSeconds: 2 }, DAEMON);
  const base = await store.read("b");
  const onChange = vi.fn();
  store.changes.watch({ name: "c" }, { onChange, onError: expect.unreachable });
  const release = hangReads(root, "a");

  const before = write("early", { name: "b", base });
  const hung = store.read("a");
  const behind = write("late", { name: "d", base: { state: "absent" } });
  await expect(hung).rejects.toThrow(`the file system at ${root} gave no answer within 2 s`);
  expect([(await before).outcome, (await behind).outcome]).toEqual(["written", "written"]);
  await expect(store.read("a")).rejects.toThrow("gave no answer");
  writeFiles(root, { c: "C" });
  await eventually(() => expect(onChange).toHaveBeenCalled());

  release();
  expect(`${(await eventually(() => store.read("a"))).content}`).toBe("value");
});

test("a whole file system that hangs takes only a few threads, and then fails every call at once", async () => {
  const { root, store } = await filesIn({ b: "B" }, { timeoutSeconds: 0.1 }, DAEMON);
  const names = ["1", "2", "3", "4", "5", "6"];
  const releases = names.map((name) => hangReads(root, name));
  await Promise.all(names.map((name) => expect(store.read(name)).rejects.toThrow("gave no answer")));
  await expect(store.read("b")).rejects.toThrow("gave no answer");
  for (const release of releases) release();
  expect(`${(await eventually(() => store.read("b"))).content}`).toBe("B");
});

test.each([
  ["/srv/tls", true],
  ["/mnt/shared certs/tls", false],
  ["/mnt", false],
  ["/mnt/shared", true],
])("whether only local mounts serve %s: %s", (root, expected) => {
  const mounts = "/dev/vda / ext4 rw 0 0\nproc /proc proc rw 0 0\nnas:/ /mnt/shared\\040certs nfs4 rw 0 0\n";
  expect(hasOnlyLocalMounts(root, mounts)).toBe(expected);
});

test.each([
  ["that may hang", true, "gave no answer within 1 s"],
  ["on a local disk", false, "store_error"],
])("`sync` gets past a file that never opens in a store %s, and exits", async (_, followOutside, message) => {
  const stores = { slow: { type: "file", root: "slow", timeoutSeconds: 1, settleSeconds: 0, followOutside } };
  const syncs = ["hung", "fine"].map((name) => ({ name, from: "slow:drop.pem", to: [{ secret: `slow:${name}` }] }));
  const folder = scratch({ "slow/drop.pem": combined(site()), "certcanon.yaml": JSON.stringify({ stores, syncs }) });
  hangReads(join(folder, "slow"), "hung");
  const { status, stdout, stderr } = await certcanon(["sync", "-c", join(folder, "certcanon.yaml")]);
  expect(status).toBe(1);
  expect(stdout + stderr).toContain(message);
  expect(existsSync(join(folder, "slow/fine"))).toBe(true);
});

test("closing waits for no hung call, and drops those behind it", async () => {
  const { root, store, write } = await filesIn({}, {}, DAEMON);
  const base = await store.read("b");
  const release = hangReads(root, "a");
  const hung = store.read("a");
  await untilSent();
  const queued = write("late", { name: "b", base });
  await Promise.all([store.close(), expect(hung).rejects.toThrow("closed")]);
  expect(await queued).toEqual({ outcome: "unknown" });
  await expect(store.list("")).rejects.toThrow("closed");
  release();
  await sleep(100);
  expect(existsSync(join(root, "b"))).toBe(false);
});
