import { expect, test } from "vitest";
import { eventually, renewals, startDaemon } from "../support/daemon.ts";

const [older, current] = renewals("shop.example.test", 2);

test("an undone delivery stays in the metrics after the next clean pass, and a restored re-export never shows", async () => {
  const syncs = [{ name: "shop", from: "drops:shop", to: [{ secret: "drops:shop" }] }];
  const daemon = await startDaemon({ syncs }, { files: { "drops/shop": current.json } });
  daemon.write({ "drops/shop": `${current.json}\n` });
  await daemon.logged("written", { reason: "restored" });
  await daemon.post("job?wait=true");
  expect(await daemon.metrics()).not.toContain("last_undo_timestamp_seconds{");

  daemon.write({ "drops/shop": older.json });
  await daemon.logged("refused", { code: "older_than_stored" });
  await eventually(async () => expect((await daemon.post("job?wait=true")).status).toBe(200));
  const series = /last_undo_timestamp_seconds\{sync="shop",secret="drops:shop",code="older_than_stored"\} (\S+)/;
  expect(Date.now() / 1000 - Number((await daemon.metrics()).match(series)?.[1])).toBeLessThan(600);
});
