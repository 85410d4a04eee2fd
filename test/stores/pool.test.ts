import { expect, test } from "vitest";
import { callStore, StorePool } from "../../src/stores/pool.ts";
import { storeEntry, storeOptions } from "../../src/stores/registry.ts";
import { scratch } from "../support/cli.ts";

test("a store whose options change finishes its calls, and hands its memory on", async () => {
  const root = scratch({ "drop/a": "A" });
  const [before, after] = [0.2, 0].map((settleSeconds) =>
    storeEntry("drops", storeOptions.parse({ type: "file", root, settleSeconds }), "."),
  );
  const memories = [];
  const pool = new StorePool((entry, memory) => {
    memories.push(memory);
    return entry.open({});
  });
  await pool.open(before);
  const closeOld = await pool.reload(new Set([after]));
  const settling = callStore(pool.open, { store: before, name: "drop" }, ({ files }) =>
    files.readDrop("drop", () => false),
  );
  await closeOld();
  expect((await settling).files).toHaveLength(1);
  await pool.open(after);
  expect(memories[1]).toBe(memories[0]);
  await pool.close();
});
