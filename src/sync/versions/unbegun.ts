// A rollback that dies between its hold and its first write leaves every destination as a pass wants it. Nothing says
// how long ago that was, or that it is still wanted, so a pass reports it and does not write.
import { label } from "../../config/references.ts";
import { isFault } from "../../model/fault.ts";
import { listed } from "../../model/text.ts";
import type { Wanted } from "../decide/decision.ts";
import { pastable, type Situation } from "../decide/situation.ts";
import type { DestinationInput } from "../destinations/driver.ts";
import { materialId } from "../destinations/identity.ts";
import type { Run } from "../engine.ts";
import { withHolds } from "../read/marks.ts";
import type { Warning } from "../result.ts";

const showsHold = ({ state }: DestinationInput): boolean =>
  !isFault(state) && state.snapshot.state === "present" && Boolean(state.snapshot.hasHold);

/** For a sync that has nothing to write. Gives the destinations with their holds, if it had to read those. */
export async function findUnbegunRollback({ engine, options }: Run, situation: Situation, { canonical }: Wanted) {
  const { sync } = situation;
  if (options.rollback || sync.allow.includes("rolled_back") || !situation.destinations.some(showsHold))
    return undefined;
  const destinations = await withHolds(situation.destinations, engine.open);
  const id = materialId(canonical);
  const held = destinations.filter(({ hold }) => hold?.state === "held" && hold.ids.includes(id));
  if (!held.length || options.force) return { destinations, warnings: [] };
  const secrets = held.map(({ destination }) => label(destination.secret));
  const only = `--only ${pastable(sync.name, "NAME")}`;
  const message =
    `a rollback put what is in ${listed(secrets)} on hold, but has not replaced it. ` +
    `Run \`certcanon rollback -c FILE ${only}\` again. To keep it instead, sync once with \`${only} --force\`.`;
  const warnings: Warning[] = [{ code: "rolled_back", message, secrets }];
  return { destinations, warnings };
}
