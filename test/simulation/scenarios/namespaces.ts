// A certificate goes to every namespace of a cluster, while namespaces come and go. In the end they all exist.
import { PASSWORD } from "../material.ts";
import { destinationOf } from "./destinations.ts";
import { judgeRenewals, TLS_FIELDS, vendorEvents } from "./renewals.ts";
import { Source } from "./source.ts";

const NAMESPACES = ["web", "api", "mail"];

export function everyNamespace(random, world) {
  const { cluster } = world.servers;
  // No read of these is stale, so a source that has been put right is never refused.
  const source = new Source(world, random.pick(["vault", "kubernetes", "file"]), "in-shop");
  const events = vendorEvents(random, source, false);
  cluster.namespaces.clear();

  for (const namespace of NAMESPACES) {
    const comes = { label: `namespace ${namespace} is created`, act: () => cluster.addNamespace(namespace) };
    const goes = { label: `namespace ${namespace} is deleted`, act: () => cluster.deleteNamespace(namespace) };
    const life = random.pick([[], [comes], [goes, comes]]);
    if (life[0] !== comes) comes.act();
    let place = 0;
    for (const event of life) {
      place = random.between(place, events.length);
      events.splice(place++, 0, event);
    }
  }
  process.env.VENDOR_PASSWORD = PASSWORD;
  const { entry } = destinationOf("cluster", "*/tls", TLS_FIELDS);
  return {
    config: { syncs: [{ name: "shop", from: [source.reference], passwords: ["env:VENDOR_PASSWORD"], to: [entry] }] },
    source,
    destinations: NAMESPACES.map((namespace) => destinationOf("cluster", `${namespace}/tls`, TLS_FIELDS)),
    events,
    hasNamespaces: true,
    ...judgeRenewals(source),
  };
}
