import { dirname } from "node:path";
import { fleet, put } from "../fleet.ts";
import { median, withDaemon } from "../processes.ts";
import { ms, note, report } from "../report.ts";

/** Times webhooks that each have one version to store. Their drops have long settled. */
async function webhookTimes(daemon, config, numbers, isOver = () => false) {
  const taken = [];
  for (const number of numbers) {
    if (isOver()) break;
    put(dirname(config), `out/site${number}`, "");
    const startedAt = performance.now();
    const [{ outcome }] = await daemon.webhook({ sync: `site${number}` });
    taken.push(performance.now() - startedAt);
    if (outcome !== "written") throw new Error(`site${number} was ${outcome}`);
  }
  return taken;
}

export async function run() {
  const config = await fleet(10_000);
  await withDaemon(config, async (daemon) => {
    let isOver = false;
    const firstPass = daemon.next("pass", "start").then(() => {
      isOver = true;
    });
    // Names sort as text, so the first pass comes to these last.
    const late = (from) => Array.from({ length: 41 }, (_, index) => from + index);
    const busy = await webhookTimes(daemon, config, late(9900), () => isOver);
    await firstPass;
    const quiet = await webhookTimes(daemon, config, late(9950));
    for (const [when, taken] of Object.entries({ idle: quiet, "during a first pass over 10,000": busy })) {
      report(
        `webhook to stored version, ${when}`,
        `${ms(median(taken))}, median of ${taken.length}`,
        "under 100",
        median(taken) < 100,
      );
    }
    note(`the daemon's memory with 10,000 drops: ${(await daemon.residentMb()).toFixed(0)} MB`);
  });
}
