// A site's renewals go to a certificate service.
import { PASSWORD, RENEWALS } from "../material.ts";
import { serviceOf } from "./destinations.ts";
import { judgeRenewals, SOURCES, vendorEvents } from "./renewals.ts";
import { Source } from "./source.ts";

const PEM_POLICY = { secret_props: { contentType: "application/x-pem-file" } };

/** ACM's list can trail, and each first import makes a new certificate. */
export function acmImports(random, world) {
  const isLive = random.chance(0.4);
  if (!isLive) world.servers.acm.listLagMs = random.pick([0, 0, 3000, 30_000]);
  return imports(random, world, "acm", isLive);
}

export const keyVaultImports = (random, world) => imports(random, world, "keyvault", random.chance(0.6));

/** An operation ends with the call that starts it. */
export function certificateManagerImports(random, world) {
  world.servers.certmanager.pollsNeeded = 0;
  return imports(random, world, "certmanager", random.chance(0.5));
}

function imports(random, world, store, isLive) {
  const source = new Source(world, random.pick(SOURCES), "in-shop");
  const destination = serviceOf(store, "shop");
  if (isLive) {
    const { certificate, chain, private_key: key } = RENEWALS[0].formats;
    // Only Key Vault has a policy. Its first imports are PFX files, so these cover the other form.
    world.servers[store].put(destination.name, { certificate, chain, key }, undefined, PEM_POLICY);
  }
  process.env.VENDOR_PASSWORD = PASSWORD;
  const sync = { name: "shop", from: [source.reference], passwords: ["env:VENDOR_PASSWORD"], to: [destination.entry] };
  const events = vendorEvents(random, source, isLive);
  return { config: { syncs: [sync] }, source, destinations: [destination], events, ...judgeRenewals(source) };
}
