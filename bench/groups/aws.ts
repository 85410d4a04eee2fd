import { join } from "node:path";
import { fakeAws } from "../../test/support/fakes/aws.ts";
import { makeDrops, scratch, site } from "../fleet.ts";
import { bare, idleSync, sideBySide } from "../processes.ts";
import { ms, report, times } from "../report.ts";

export async function run() {
  const aws = await fakeAws();
  const config = makeDrops(join(scratch, "aws"), 300, aws.config);
  for (let number = 0; number < 300; number++) aws.put(`site${number}`, site(number).json);
  await idleSync(config, 300);
  aws.latencyMs = 20;
  const [ours, script] = await sideBySide(
    5,
    () => idleSync(config, 300),
    () => bare(config, aws.config.endpoint),
  );
  await aws.stop();
  const ratio = script.ms / ours.ms;
  report(
    "idle sync, 300 AWS secrets",
    `${ms(ours.ms)} beside ${ms(script.ms)}, ${times(ratio)} faster`,
    "at least 8",
    ratio >= 8,
  );
}
