// A bad renewal arrives, and an operator takes it back with `rollback` while the source goes on offering it.
import { exportOf, PASSWORD, RENEWALS } from "../material.ts";
import { STORES } from "../stores.ts";
import { withReceiver } from "./announcements.ts";
import { composeValue, destinationOf } from "./destinations.ts";
import { judgeRenewals, TLS_FIELDS } from "./renewals.ts";
import { Source } from "./source.ts";

const STORES_WITH_HISTORY = STORES.filter((store) => store !== "kubernetes");
const LAYOUTS = [["json"], [TLS_FIELDS], ["combined"], ["json", "combined"], ["fullchain", "private_key"]];

export const containsBad = ({ rollback, renewalsOf }, parts) =>
  parts.every((part) => renewalsOf(part).includes(rollback.bad));

export function heldRollbacks(random, world) {
  const source = new Source(world, random.pick(STORES), "in-shop");
  const destinations = random
    .pick(LAYOUTS)
    .map((layout, index) => destinationOf(random.pick(STORES_WITH_HISTORY), `out${index}-shop`, layout));
  for (const destination of destinations) {
    const oldest = composeValue(destination, (format) => RENEWALS[0].formats[format]);
    world.put(destination, oldest);
  }
  const deliver = (age) => source.deliver(Object.values(exportOf(RENEWALS[age], random)).join("\n"), age);
  // The renewal before the bad one may never have become current, and then a rollback must pass over it.
  const bad = random.between(1, 2);
  deliver(1);
  process.env.VENDOR_PASSWORD = PASSWORD;
  const to = destinations.map(({ entry }) => entry);
  const badExport = { label: "the bad renewal is exported", act: () => deliver(bad) };
  const scenario = {
    config: { syncs: [{ name: "shop", from: [source.reference], passwords: ["env:VENDOR_PASSWORD"], to }] },
    source,
    destinations,
    events: Array.from({ length: random.between(1, 2) }, () => badExport),
    rollback: { bad, fix: { label: "a good renewal", act: () => deliver(bad + 1) } },
    ...judgeRenewals(source),
  };
  return random.chance(0.3) ? withReceiver(scenario, random, world) : scenario;
}
