import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { authority, pems } from "../../test/support/pki.ts";
import { fleet, put, root } from "../fleet.ts";
import { idleSync, MAIN, node, sideBySide } from "../processes.ts";
import { ms, report, times } from "../report.ts";

const COUNT = Number(process.env.LEAVES ?? 10_000);
const ROUNDS = 3;

export async function run() {
  const leaves = await fleet(COUNT);
  const idle = await withBundle(leaves, "steady", [root]);
  const rotating = await withBundle(leaves, "rotating", [root, authority("Next Bench Root")]);
  const [during, before] = await sideBySide(
    ROUNDS,
    () => idleSync(rotating, COUNT + 1),
    () => idleSync(idle, COUNT + 1),
  );
  if (readFileSync(join(dirname(leaves), "out/rotating"), "utf8").match(/BEGIN/g).length !== 2) {
    throw new Error("the old root was not kept");
  }
  const ratio = during.ms / before.ms;
  const figure = `${ms(during.ms)} beside ${ms(before.ms)}, ${times(ratio)}`;
  report(`a pass in mid-rotation over ${COUNT} leaves, against an idle one`, figure, "at most 2", ratio <= 2);
}

/** The fleet's config with a bundle whose source has shown each of these roots in turn. */
async function withBundle(leaves, name, roots) {
  const folder = dirname(leaves);
  const config = JSON.parse(readFileSync(leaves, "utf8"));
  config.stores.roots = { type: "file", root: "roots", settleSeconds: 0 };
  config.syncs.push({ name, kind: "bundle", from: `roots:${name}`, overlapHours: 1, to: [{ secret: `out:${name}` }] });
  put(folder, `${name}.yaml`, JSON.stringify(config));
  for (const current of roots) {
    put(folder, `roots/${name}`, pems(current));
    await node(MAIN, "sync", "-c", join(folder, `${name}.yaml`), "--only", name);
  }
  return join(folder, `${name}.yaml`);
}
