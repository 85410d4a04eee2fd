import { fleet } from "../fleet.ts";
import { idleSync, MAIN, node, sideBySide } from "../processes.ts";
import { ms, report, times } from "../report.ts";

const COUNT = Number(process.env.BENCH_COUNT ?? 10_000);

export async function run() {
  const config = await fleet(COUNT);
  const forms = [[], ["--json"], ["--csv"]];
  const [idle, ...others] = await sideBySide(
    5,
    () => idleSync(config, COUNT),
    ...forms.map((flags) => () => node(MAIN, "status", "-c", config, ...flags)),
  );
  for (const [index, status] of others.entries()) {
    const ratio = status.ms / idle.ms;
    const figure = `${ms(status.ms)} beside ${ms(idle.ms)} for an idle sync, ${times(ratio)}`;
    const work = `${["status", ...forms[index]].join(" ")} over ${COUNT.toLocaleString("en")} destinations`;
    report(work, figure, "at most 1.5", ratio <= 1.5);
  }
}
