import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { decode } from "../../src/decode/decode.ts";
import { plan } from "../../src/plan/plan.ts";
import { SyncQueue } from "../../src/schedule/queue.ts";
import { ResultCache } from "../../src/schedule/result-cache.ts";
import { connect } from "../../src/sync/connect.ts";
import { Prefetch } from "../../src/sync/read/prefetch.ts";
import { scratch, writeFiles } from "../support/cli.ts";
import { renewals, SHOP } from "../support/daemon.ts";

vi.mock("../../src/decode/decode.ts", { spy: true });
afterEach(vi.useRealTimers);

const [first, second] = renewals("shop.example.test");
const STORES = { drops: { type: "file", root: "drops", settleSeconds: 0 }, out: { type: "file", root: "out" } };

/** A sync that has been written and then found idle, with files that are `age` milliseconds old. */
async function idleSync(age) {
  const folder = scratch({ "drops/shop/site.pem": first.drop });
  const reads = vi.fn();
  const counted = (read) => (name, skip) => {
    reads();
    return read(name, skip);
  };
  async function openStore(entry, context) {
    const store = await entry.open(context);
    return { ...store, read: counted(store.read), files: { ...store.files, readDrop: counted(store.files.readDrop) } };
  }
  const cache = new ResultCache();
  async function run(sync = SHOP, { isRoutine = true } = {}) {
    writeFiles(folder, { "c.yaml": JSON.stringify({ stores: STORES, syncs: [sync] }) });
    const config = await loadConfig(join(folder, "c.yaml"));
    const options = {
      concurrency: 1,
      memoryOf: () => ({ cache, async beforeRead() {} }),
      listener: { onWritten() {}, onFinished() {} },
    };
    const queue = new SyncQueue(await connect(config, { openStore }), options);
    const syncs = plan(config.syncs);
    const prefetch = isRoutine ? new Prefetch(syncs) : undefined;
    return (await queue.request(syncs[0], { trigger: "test", prefetch })).destinations[0].outcome;
  }

  expect(await run()).toBe("written");
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + age + 5 });
  expect(await run()).toBe("unchanged");
  decode.mockClear();
  reads.mockClear();
  return { folder, run, reads };
}

test("files that are too young to trust their times are read again, but not decoded", async () => {
  const { run, reads } = await idleSync(0);
  expect(await run()).toBe("unchanged");
  expect(reads).toHaveBeenCalledTimes(2);
  expect(decode).not.toHaveBeenCalled();
});

test("older files whose times are unchanged are not even read", async () => {
  const { run, reads } = await idleSync(10_000);
  expect(await run()).toBe("unchanged");
  expect(await run(SHOP, { isRoutine: false })).toBe("unchanged");
  expect(reads).not.toHaveBeenCalled();
});

test.each([0, 10_000])("a renewal among files that are %i ms old is written", async (age) => {
  const { folder, run } = await idleSync(age);
  writeFiles(folder, { "drops/shop/site.pem": second.drop });
  expect(await run()).toBe("written");
});

test("a result does not outlive the config that it was found under", async () => {
  const { run } = await idleSync(10_000);
  expect(await run({ ...SHOP, to: [{ secret: "out:shop", keyEncoding: "traditional" }] })).toBe("written");
});
