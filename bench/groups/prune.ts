import { join } from "node:path";
import { authority, issue, pems } from "../../test/support/pki.ts";
import { put, scratch } from "../fleet.ts";
import { MAIN, node, sideBySide } from "../processes.ts";
import { reportGrowth } from "../report.ts";

const issuing = authority("Issuing CA", authority("Root"));

/** A file with this many versions, each another leaf, and the prune that leaves two. */
function history(size) {
  const values = Array.from({ length: size }, () => {
    const leaf = issue("www.example.test", issuing);
    return pems(leaf, issuing) + leaf.keyPem;
  });
  let round = 0;

  return async function prune() {
    const folder = join(scratch, `prune-${size}-${round++}`);
    for (const [index, value] of values.entries()) put(folder, `store/.versions/shop/${index + 1}`, value);
    put(folder, "store/shop", values.at(-1));
    const syncs = [{ name: "shop", from: "store:drop", to: [{ secret: "store:shop", format: "combined" }] }];
    put(folder, "certcanon.yaml", JSON.stringify({ stores: { store: { type: "file", root: "store" } }, syncs }));
    const run = await node(MAIN, "prune", "--keep", "2", "-c", join(folder, "certcanon.yaml"));
    const { destroyed } = JSON.parse(run.stdout.trimEnd().split("\n").at(-1));
    if (destroyed !== size - 2) throw new Error(`the prune destroyed ${destroyed} of ${size} versions`);
    return run;
  };
}

export async function run() {
  const [small, large] = await sideBySide(3, history(400), history(4000));
  reportGrowth("prune, 4,000 file versions beside 400", small, large);
}
