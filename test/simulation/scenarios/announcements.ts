// Writes are announced to a receiver, by way of an outbox that the two processes share.
import { PASSWORD, RENEWALS } from "../material.ts";
import { isStoreOfFields, labelOf, STORES } from "../stores.ts";
import { composeValue, destinationOf } from "./destinations.ts";
import { judgeRenewals, renewals, vendorEvents } from "./renewals.ts";
import { Source } from "./source.ts";

/** Two shards get two of these each. */
const FLEET = ["shop", "blog", "api", "wiki"];
/** No real limit is so low. These let a handful of writes overflow the outbox. */
const SIZE_LIMITS = [2500, 4000];

export const announcedRenewals = (random, world) => withReceiver(renewals(random, world), random, world);

/** Several syncs take one source to a secret each. The processes are often shards, and otherwise replicas. */
export function announcedFleet(random, world) {
  const source = new Source(world, random.pick(STORES), "in-shop");
  const store = random.pick(STORES);
  const destinations = FLEET.map((name) => ({ ...destinationOf(store, `out-${name}`, "combined"), sync: name }));
  for (const destination of destinations) {
    const oldest = composeValue(destination, (format) => RENEWALS[0].formats[format]);
    world.put(destination, oldest);
  }
  process.env.VENDOR_PASSWORD = PASSWORD;
  const syncs = FLEET.map((name, index) => ({
    name,
    from: [source.reference],
    passwords: ["env:VENDOR_PASSWORD"],
    to: [destinations[index].entry],
  }));
  const events = vendorEvents(random, source, true);
  const fleet = { config: { syncs }, source, destinations, events, isSharded: random.chance(0.75) };
  return withReceiver({ ...fleet, ...judgeRenewals(source) }, random, world, random.pick(SIZE_LIMITS));
}

/** With no `store`, the config names no outbox, and certcanon chooses its place. */
export function withReceiver(scenario, random, world, maxBytes = undefined) {
  const store = random.pick([...STORES, "aws", undefined, undefined]);
  // In a store of fields, the outbox has a fixed limit.
  const outbox = { store, name: "outbox", maxBytes: isStoreOfFields(store) ? undefined : maxBytes };
  const config = { ...scenario.config, notify: [world.servers.receiver.entry], outbox: store && labelOf(outbox) };
  return { ...scenario, config, outbox };
}
