import { fleet } from "../fleet.ts";
import { withDaemon } from "../processes.ts";
import { report } from "../report.ts";

export async function run() {
  await withDaemon(await fleet(1000), async ({ webhook, residentMb }) => {
    const resident = [];
    for (let pass = 1; pass <= 1000; pass++) {
      await webhook();
      if (pass === 10 || pass % 250 === 0) resident.push(await residentMb());
    }
    const figure = `${resident.map((mb) => mb.toFixed(0)).join(", ")} MB after 10, 250, 500, 750 and 1,000`;
    report("passes over 1,000 drops", figure, "within 10% of the first", resident.at(-1) <= 1.1 * resident[0]);
  });
}
