import { fleet } from "../fleet.ts";
import { idleSync, sideBySide } from "../processes.ts";
import { ms, report, times } from "../report.ts";

export async function run() {
  const [small, large] = [await fleet(1000), await fleet(10_000)];
  const [thousand, tenThousand] = await sideBySide(
    3,
    () => idleSync(small, 1000),
    () => idleSync(large, 10_000),
  );
  const ratio = tenThousand.ms / thousand.ms;
  report(
    "10,000 drops",
    `${ms(tenThousand.ms)} beside ${ms(thousand.ms)} for 1,000, ${times(ratio)}`,
    "at most 11",
    ratio <= 11,
  );
  report("its peak memory", `${tenThousand.mb.toFixed(0)} MB`, "under 200", tenThousand.mb < 200);
}
