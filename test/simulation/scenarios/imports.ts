// A site's renewals go to ACM, whose list can trail and whose first import makes a new certificate each time.
import { PASSWORD, RENEWALS } from "../material.ts";
import { serviceOf } from "./destinations.ts";
import { judgeRenewals, SOURCES, vendorEvents } from "./renewals.ts";
import { Source } from "./source.ts";

export function acmImports(random, world) {
  const { acm } = world.servers;
  const source = new Source(world, random.pick(SOURCES), "in-shop");
  const destination = serviceOf("acm", "shop");
  const isLive = random.chance(0.4);
  if (isLive) {
    const { certificate, chain, private_key: key } = RENEWALS[0].formats;
    acm.put(destination.name, { certificate, chain, key });
  } else {
    acm.listLagMs = random.pick([0, 0, 3000, 30_000]);
  }
  process.env.VENDOR_PASSWORD = PASSWORD;
  const sync = { name: "shop", from: [source.reference], passwords: ["env:VENDOR_PASSWORD"], to: [destination.entry] };
  const events = vendorEvents(random, source, isLive);
  return { config: { syncs: [sync] }, source, destinations: [destination], events, ...judgeRenewals(source) };
}
