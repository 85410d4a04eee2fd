// One secret, `shop`, under the config that `init` prints for it.
import { vi } from "vitest";
import { authority, issue } from "../support/pki.ts";
import { issuing, root } from "../support/project.ts";
import { HOUR, skip } from "../support/two-roots.ts";
import { folderOf } from "./folder.ts";

export const next = authority("Next Issuing CA", root, { days: [-5, 3000] });
export const stranger = authority("Stranger Root");
export const leafOf = (age, issuer, name = "shop") =>
  issue(`${name}.example.test`, issuer, { days: [-age, 365 - age] });
export const [older, current, renewal] = [leafOf(200, next), leafOf(100, issuing), leafOf(1, next)];

export const prefixed = (prefix, fields) =>
  Object.fromEntries(Object.entries(fields).map(([name, value]) => [`${prefix}_${name}`, value]));

export async function adopted(fields, others = {}) {
  const store = folderOf({ shop: JSON.stringify(fields), ...others });
  const { syncs, text } = await store.init();
  async function deliver(value) {
    store.put({ shop: typeof value === "string" ? value : JSON.stringify(value) });
    return store.run("sync");
  }
  /** Delivers it, and waits out the five minutes of what may be half done. */
  async function refusalsOf(value) {
    const { events } = await deliver(value);
    skip(HOUR);
    await store.run("sync");
    vi.useRealTimers();
    return events("refused").map(({ code }) => code);
  }
  return { ...store, syncs, text, deliver, refusalsOf, value: () => JSON.parse(store.read("shop")) };
}
