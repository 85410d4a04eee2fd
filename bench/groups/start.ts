import { fleet } from "../fleet.ts";
import { idleSync, node, sideBySide } from "../processes.ts";
import { ms, report, times } from "../report.ts";

export async function run() {
  const config = await fleet(1);
  const [ours, empty] = await sideBySide(
    31,
    () => idleSync(config, 1),
    () => node("-e", "0"),
  );
  const ratio = ours.ms / empty.ms;
  report("sync of one drop", `${ms(ours.ms)} beside ${ms(empty.ms)}, ${times(ratio)}`, "at most 6", ratio <= 6);
}
