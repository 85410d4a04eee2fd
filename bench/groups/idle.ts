import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fleet, put } from "../fleet.ts";
import { bare, idleSync, sideBySide, withDaemon } from "../processes.ts";
import { ms, report, times } from "../report.ts";

const COUNT = 2000;
const ROUNDS = 15;

export async function run() {
  const folders = await fleet(COUNT);
  await compareWithLoop(folders, "2,000 drops", 2);
  await compareDaemonWithLoop(folders);
  // The loop has less to do for these. Release 0.1.0's ratio was a third higher on them, and so is the target.
  await compareWithLoop(await fleet(COUNT, "p256"), "2,000 drops of one file with a P-256 key", 3.3);
}

async function compareWithLoop(config, drops, target) {
  const [ours, loop] = await sideBySide(
    ROUNDS,
    () => idleSync(config, COUNT),
    () => bare(config),
  );
  const ratio = ours.ms / loop.ms;
  const figure = `${ms(ours.ms)} beside ${ms(loop.ms)}, ${times(ratio)}`;
  report(`idle sync, ${drops}`, figure, `at most ${target}`, ratio <= target);
  report("its peak memory", `${ours.mb.toFixed(0)} MB`, "under 150", ours.mb < 150);
}

function compareDaemonWithLoop(config) {
  // The loop runs between two passes, so they are far enough apart for it.
  const scheduled = { ...JSON.parse(readFileSync(config, "utf8")), schedule: "*/2 * * * * *" };
  put(dirname(config), "scheduled.yaml", JSON.stringify(scheduled));
  return withDaemon(join(dirname(config), "scheduled.yaml"), async ({ next }) => {
    await next("pass", "start");
    async function nextWholePass() {
      const askedAt = Date.now();
      for (;;) {
        const pass = await next("pass", "schedule");
        // One that began earlier ran beside the loop, or waited for the first pass.
        if (Date.parse(pass.time) - pass.ms > askedAt) return pass;
      }
    }
    const [pass, loop] = await sideBySide(ROUNDS, nextWholePass, () => bare(config));
    const ratio = loop.ms / pass.ms;
    const figure = `${ms(pass.ms)} beside ${ms(loop.ms)}, ${times(ratio)} faster`;
    report("idle pass of the daemon", figure, "at least 3", ratio >= 3);
  });
}
