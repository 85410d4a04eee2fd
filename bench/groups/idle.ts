import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fleet, put } from "../fleet.ts";
import { bare, idleSync, median, sideBySide, withDaemon } from "../processes.ts";
import { ms, report, times } from "../report.ts";

const COUNT = 2000;

export async function run() {
  const folders = await fleet(COUNT);
  const loop = await compareWithLoop(folders, "2,000 drops", 2.5);
  const pass = await daemonPassMs(folders);
  const ratio = loop.ms / pass;
  report("idle pass of the daemon", `${ms(pass)}, ${times(ratio)} faster`, "at least 3", ratio >= 3);
  // The loop has less to do for these. Release 0.1.0's ratio was a third higher on them, and so is the target.
  await compareWithLoop(await fleet(COUNT, "p256"), "2,000 drops of one file with a P-256 key", 3.3);
}

/** Gives the bare loop's figures. */
async function compareWithLoop(config, drops, target) {
  const [ours, loop] = await sideBySide(
    7,
    () => idleSync(config, COUNT),
    () => bare(config),
  );
  const ratio = ours.ms / loop.ms;
  const figure = `${ms(ours.ms)} beside ${ms(loop.ms)}, ${times(ratio)}`;
  report(`idle sync, ${drops}`, figure, `at most ${target}`, ratio <= target);
  report("its peak memory", `${ours.mb.toFixed(0)} MB`, "under 150", ours.mb < 150);
  return loop;
}

function daemonPassMs(config) {
  const scheduled = { ...JSON.parse(readFileSync(config, "utf8")), schedule: "* * * * * *" };
  put(dirname(config), "scheduled.yaml", JSON.stringify(scheduled));
  return withDaemon(join(dirname(config), "scheduled.yaml"), async ({ next }) => {
    const firstPassEnd = Date.parse((await next("pass", "start")).time);
    const passes = [];
    while (passes.length < 15) {
      const pass = await next("pass", "schedule");
      // One that began during the first pass had to wait for it.
      if (Date.parse(pass.time) - pass.ms > firstPassEnd) passes.push(pass.ms);
    }
    return median(passes);
  });
}
