import { join } from "node:path";
import { put, scratch, site } from "../fleet.ts";
import { MAIN, node, sideBySide } from "../processes.ts";
import { ms, report, times } from "../report.ts";

let folders = 0;

/** Each write has a folder of its own, since deleting thousands of files slows down the next ones. */
async function firstWrite(count) {
  const folder = join(scratch, `destinations-${++folders}`);
  put(folder, "drops/site.json", site(0).json);
  const stores = { drops: { type: "file", root: "drops" }, out: { type: "file", root: "out" } };
  const to = Array.from({ length: count }, (_, number) => ({ secret: `out:copy${number}` }));
  put(folder, "certcanon.yaml", JSON.stringify({ stores, syncs: [{ name: "site", from: "drops:site.json", to }] }));
  const run = await node(MAIN, "sync", "-c", join(folder, "certcanon.yaml"));
  if (JSON.parse(run.stdout.trim().split("\n").at(-1)).written !== count) throw new Error("not all were written");
  return run;
}

export async function run() {
  const [few, many] = await sideBySide(
    3,
    () => firstWrite(200),
    () => firstWrite(2000),
  );
  const ratio = many.ms / few.ms;
  const figure = `${ms(many.ms)} beside ${ms(few.ms)}, ${times(ratio)}`;
  report("a first write to 2,000 destinations beside 200", figure, "at most 11", ratio <= 11);
}
