// Runs the real config loader, engine and adapter against one of the servers, with no waits on quotas or backoff.
import { expect, onTestFinished, vi } from "vitest";
import { storeEntry, storeOptions } from "../../../src/stores/registry.ts";
import { systemClock } from "../../../src/system/clock.ts";
import { setOf } from "../../support/fakes/certificate-service.ts";
import { IMPATIENT } from "../../support/fakes/control.ts";
import { issuing, project } from "../../support/project.ts";

export const FORCE = ["--only", "shop", "--force"];

export const served = (leaf) => setOf(leaf, issuing);

/** The content of a write. */
export const fieldsOf = ({ certificate, chain, key }) =>
  new Map(
    Object.entries({ certificate, chain, private_key: key }).map(([field, pem]) => [
      field,
      { bytes: Buffer.from(pem) },
    ]),
  );

/** The adapter alone. `save` reads, and writes a leaf over what it read. */
export async function openStore(server, options = {}, context = {}) {
  const entry = storeEntry("service", storeOptions.parse({ ...server.config, ...options }), ".");
  const store = await entry.open({ ...IMPATIENT, ...context });
  onTestFinished(() => store.close());
  const write = (name, leaf, base) => store.write(name, { content: fieldsOf(served(leaf)), base });
  return { store, write, save: async (name, leaf) => write(name, leaf, await store.read(name)) };
}

/** A project whose sync `shop` goes to `service:shop`. Its `refuses` and `idles` also check that no write was sent. */
export function serviceProject(server, sync = {}, options = {}) {
  // At ACM's one listing a second, each test would take many.
  const sleep = vi.spyOn(systemClock, "sleep").mockResolvedValue();
  onTestFinished(() => sleep.mockRestore());
  const shop = project(
    { to: [{ secret: "service:shop" }], ...sync },
    {},
    { service: { ...server.config, ...options } },
  );
  for (const name of ["refuses", "idles"]) {
    const check = shop[name];
    shop[name] = async (...args) => {
      const before = server.writes().length;
      const result = await check(...args);
      expect(server.writes().slice(before)).toEqual([]);
      return result;
    };
  }
  return shop;
}
