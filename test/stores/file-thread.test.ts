// In the daemon, a file store works on a thread of its own.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { Refusal, StoreError } from "../../src/model/errors.ts";
import { writeFiles } from "../support/cli.ts";
import { eventually } from "../support/daemon.ts";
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

test("calls on a hung file system end at the deadline, and the store recovers with it", async () => {
  const { root, store, write } = await filesIn({ b: "B" }, {}, DAEMON);
  const base = await store.read("b");
  const release = hangReads(root, "a");
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());

  const hung = store.read("a");
  await untilSent();
  const queued = write("late", { name: "b", base });
  vi.advanceTimersByTime(15_000);
  await expect(hung).rejects.toThrow(`the file system at ${root} gave no answer within 15 s`);
  expect(await queued).toEqual({ outcome: "unknown" });
  await expect(store.read("b")).rejects.toThrow("gave no answer");
  vi.useRealTimers();

  const onChange = vi.fn();
  store.changes.watch({ name: "c" }, { onChange, onError: expect.unreachable });
  release();
  const recovered = await eventually(() => store.read("b"));
  expect(`${recovered.content}`).toBe("B");
  writeFiles(root, { c: "C" });
  await eventually(() => expect(onChange).toHaveBeenCalled());
});

test("closing waits for no hung call, and drops those behind it", async () => {
  const { root, store, write } = await filesIn({}, {}, DAEMON);
  const base = await store.read("b");
  const release = hangReads(root, "a");
  const hung = store.read("a");
  await untilSent();
  const queued = write("late", { name: "b", base });
  await store.close();
  await expect(hung).rejects.toThrow("closed");
  expect(await queued).toEqual({ outcome: "unknown" });
  await expect(store.list("")).rejects.toThrow("closed");
  release();
  await sleep(100);
  expect(existsSync(join(root, "b"))).toBe(false);
});
