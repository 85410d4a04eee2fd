import { mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch, writeFiles } from "../support/cli.ts";
import { eventually } from "../support/daemon.ts";
import { linked, openFiles } from "./file-tools.ts";

function watching(store, target) {
  const listener = { onChange: vi.fn(), onError: vi.fn() };
  store.changes.watch(target, listener);
  return listener;
}

/** Makes a change and waits until it is reported, and until no more is to come. */
async function expectNoticed({ onChange }, change) {
  onChange.mockClear();
  change();
  await eventually(() => expect(onChange).toHaveBeenCalled());
  await sleep(120);
}

test.each([
  ["a file", { "shop/crt": "../real/deep/crt" }, "real/deep/crt"],
  ["a file's folders", { "shop/crt": "../real/deep/crt" }, "real"],
  ["a folder", { "shop/sub": "../real/deep" }, "real/deep"],
  ["the drop itself", { shop: "real/deep" }, "real"],
  ["the end of a chain of links", { "shop/crt": "../via/crt", via: "real/deep" }, "real/deep"],
])("a linked target is watched after %s was deleted and made again", async (_, links, deleted) => {
  const root = linked({ "real/deep/crt": "1" }, links);
  const listener = watching(await openFiles(root), { name: "shop" });
  await expectNoticed(listener, () => rmSync(join(root, deleted), { recursive: true }));
  await expectNoticed(listener, () => writeFiles(root, { "real/deep/crt": "2" }));
  await expectNoticed(listener, () => writeFiles(root, { "real/deep/crt": "3" }));
  expect(listener.onError).not.toHaveBeenCalled();
});

test.each([
  ["in the middle of a chain", "drops", { "drops/shop/crt": "../../via/shop/crt", via: "one" }],
  ["above the root", "via/shop", { via: "one" }],
])("a link %s that is pointed elsewhere is followed", async (_, root, links) => {
  const folder = linked({ "one/shop/crt": "1", "two/shop/crt": "2" }, { ...links, next: "two" });
  const store = await openFiles(join(folder, root), { followOutside: true });
  const listener = watching(store, { name: "" });
  // This store works on a thread, where a watch is in place before the next read.
  await store.list("");
  await expectNoticed(listener, () => renameSync(join(folder, "next"), join(folder, "via")));
  await expectNoticed(listener, () => writeFiles(folder, { "two/shop/crt": "3" }));
});

test("a watch that starts just after its folder was replaced is on the new one", async () => {
  const root = scratch({ "shop/a": "1" });
  const store = await openFiles(root);
  watching(store, { name: "shop/a" });
  renameSync(join(root, "shop"), join(root, "old"));
  mkdirSync(join(root, "shop"));
  for (let turn = 0; turn < 3; turn++) await nextTurn();
  const later = watching(store, { name: "shop/b" });
  await expectNoticed(later, () => writeFiles(root, { "shop/b": "2" }));
});

test("what is skipped, and a mere write to a pattern's match, are no change", async () => {
  const root = scratch({ "shop/sub/crt": "C", "shop/logs/1": "", "a.pem": "A", other: "" });
  const store = await openFiles(root);
  const drop = watching(store, { name: "shop", skip: (path) => path === "logs" || path === "sub/job.log" });
  const pattern = watching(store, { name: "", patternDepth: 0 });
  const files = { "shop/logs/2": "x", "shop/sub/job.log": "x", "shop/..lock": "x", "a.pem": "B", other: "x" };
  await expectNoticed(watching(store, { name: "other" }), () => writeFiles(root, files));
  expect(drop.onChange).not.toHaveBeenCalled();
  expect(pattern.onChange).not.toHaveBeenCalled();
});

test("an error goes to the listener whose watch it concerns", async () => {
  const root = scratch({ "good/crt": "C", "bad/crt": "C" });
  symlinkSync("x".repeat(300), join(root, "bad/link"));
  const store = await openFiles(root);
  const good = watching(store, { name: "good" });
  const bad = watching(store, { name: "bad" });
  expect(bad.onError).toHaveBeenCalledWith(expect.stringContaining("bad/link: the name is too long"));
  expect(good.onError).not.toHaveBeenCalled();
  await expectNoticed(bad, () => writeFiles(root, { "bad/crt": "D" }));
});

test("closing ends every watch, also one that is settling", async () => {
  const root = scratch({ "shop/crt": "C" });
  const watchers = () => process.getActiveResourcesInfo().filter((kind) => kind === "FSEventWrap");
  const store = await openFiles(root, { settleSeconds: 3600 });
  const setInterval = vi.spyOn(globalThis, "setInterval");
  const clearInterval = vi.spyOn(globalThis, "clearInterval");
  onTestFinished(() => vi.restoreAllMocks());
  watching(store, { name: "shop" });
  writeFiles(root, { "shop/crt": "D" });
  while (!setInterval.mock.calls.length) await sleep(10);
  expect(watchers()).not.toEqual([]);
  await store.close();
  expect(clearInterval).toHaveBeenCalledWith(setInterval.mock.results[0].value);
  await eventually(() => expect(watchers()).toEqual([]));
});
