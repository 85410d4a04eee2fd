import type { Config } from "../config/config.ts";
import { loadConfig } from "../config/load.ts";
import { instantiate, patternSource } from "../config/patterns.ts";
import { plan } from "../config/plan.ts";
import type { Problem } from "../config/problems.ts";
import { counted, printable } from "../model/text.ts";
import { whyUnnameable } from "../sync/destinations/store-limits.ts";
import type { Io } from "../system/io.ts";

export async function validate(options: { config: string }, { stdout }: Io): Promise<number> {
  const { stores, syncs } = await loadConfig(options.config, certainRefusals);
  const summary = `${options.config} is valid: ${counted(stores.size, "store")}, ${counted(syncs.length, "sync")}.`;
  stdout.write(`${printable(summary)}\n`);
  return 0;
}

/** What every pass would refuse. A pass itself goes on with the other syncs, but this is the place to catch it. */
function certainRefusals({ syncs }: Config): Problem[] {
  const planned = plan(syncs.filter((sync) => !patternSource(sync)));
  const collisions = new Map(planned.flatMap(({ collisions = [] }) => [...collisions]));
  return syncs.flatMap((sync, at) =>
    // Every store takes an "x", so a name that is refused with it is refused with any match.
    (patternSource(sync) ? instantiate(sync, "x") : sync).to.flatMap((destination, index) => {
      const [collision, unnameable] = [collisions.get(destination), whyUnnameable(destination)];
      const message = collision ? `name_collision: ${collision}` : unnameable && `unstorable: ${unnameable}`;
      return message ? { path: ["syncs", at, "to", index, "secret"], message } : [];
    }),
  );
}
