import { createRequire } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import { parseConfig } from "../config/load.ts";
import { secretLabel } from "../config/references.ts";
import { entryNameOf } from "../config/sync.ts";
import { configText, type TextOptions } from "../estate/config-text.ts";
import type { Estate } from "../estate/estate.ts";
import { foldIntoPatterns } from "../estate/patterns.ts";
import { type LeftAlone, type Proposal, propose, secretsOf, takenNames } from "../estate/proposal.ts";
import { isFault } from "../model/fault.ts";
import { counted } from "../model/text.ts";
import { connect } from "../sync/connect.ts";
import type { Outcome } from "../sync/result.ts";
import type { Io } from "../system/io.ts";
import { dryRunOf } from "./one-pass.ts";
import { type StoreOptions, type Stores, scanStores, withStores } from "./scan-setup.ts";
import { selectSyncs } from "./select.ts";

const WOULD_WRITE =
  "the first pass would write it. It changed just now, or its values disagree, as two different chains do.";
const NEXT_STEPS =
  "Save the config, and run `certcanon sync -c FILE` at once: that pass accepts the secrets as they are now.\n" +
  "Then run it after each job and before each plan.\n";

export function init(targets: string[], options: StoreOptions & { patterns?: boolean }, io: Io): Promise<number> {
  return withStores(options, async (stores) => {
    const { config, connection } = stores;
    const estate = await scanStores(targets, stores, io);
    const proposed = await propose(estate, config, connection.clock.now());
    const proposal = await confirm(proposed, estate, stores, options.patterns ?? false);
    io.stdout.write(configText(config, proposal, textOptionsFor(config.file)));

    const { adoptions, leftAlone } = proposal;
    const adopted = new Set(adoptions.flatMap(({ sets }) => sets.flatMap(secretsOf)));
    const summary = `Adopted ${counted(adopted.size, "secret")} in ${counted(adoptions.length, "sync")}.`;
    io.stderr.write(`${adoptions.length ? summary : "There is nothing to adopt."}\n`);
    if (leftAlone.length)
      io.stderr.write(`Not adopted: ${countedParts(leftAlone)}. The comments at the config's end say why.\n`);
    if (!adoptions.length && !config.syncs.length) return 1;
    if (adoptions.length) io.stderr.write(NEXT_STEPS);
    return estate.listings.some(({ unlisted }) => unlisted.length > 0) ? 1 : 0;
  });
}

function countedParts(leftAlone: LeftAlone[]): string {
  const counts = ["secret", "field"].map((noun) => {
    const some = leftAlone.filter(({ areFields }) => noun === (areFields ? "field" : "secret"));
    return { noun, count: new Set(some.flatMap(({ secrets }) => secrets)).size };
  });
  return counts.flatMap(({ noun, count }) => (count ? counted(count, noun) : [])).join(" and ");
}

function textOptionsFor(configFile: string): TextOptions {
  const mayMove = resolve(dirname(configFile)) !== process.cwd();
  const installed = dirname(createRequire(import.meta.url).resolve("certcanon/package.json"));
  const schema = join(installed, "config/certcanon.schema.json");
  const fromHere = relative(".", schema);
  return { mayMove, schema: mayMove || fromHere.startsWith("..") ? schema : `./${fromHere}` };
}

/** Makes a dry run of the config's text, and takes out each new sync that would write or fail. */
async function confirm(proposal: Proposal, estate: Estate, stores: Stores, wantsPatterns: boolean): Promise<Proposal> {
  const taken = takenNames(stores.config, estate.syncIndex);
  let { adoptions, leftAlone } = proposal;
  let usesPatterns = wantsPatterns;
  for (;;) {
    const folded = usesPatterns ? foldIntoPatterns(adoptions, estate.listings, taken) : adoptions;
    const objections = await objectionsTo({ adoptions: folded, leftAlone }, stores);
    if (!objections.size) return { adoptions: folded, leftAlone };

    const rejected = adoptions.flatMap((adoption) => {
      const secrets = adoption.sets.flatMap(secretsOf);
      const reason = objections.get(adoption.entry.name);
      return reason ? { adoption, secrets, reason } : [];
    });
    // An objection to no single sync is to a pattern, which cannot list or matches a secret that is new since the scan.
    if (!rejected.length) usesPatterns = false;
    adoptions = adoptions.filter((one) => !rejected.some(({ adoption }) => adoption === one));
    leftAlone = [...leftAlone, ...rejected];
  }
}

/** For each new sync that would write or fail, why. */
async function objectionsTo(proposal: Proposal, { config }: Stores): Promise<Map<string, string>> {
  const objections = new Map<string, string>();
  if (!proposal.adoptions.length) return objections;
  const next = await parseConfig(config.file, configText(config, proposal, textOptionsFor(config.file)));
  const names = new Set(proposal.adoptions.map(({ entry }) => entry.name));
  const meant = new Set(proposal.adoptions.flatMap(({ sets }) => sets.flatMap(secretsOf)));
  const connection = await connect(next);
  try {
    const { syncs, unresolved } = await selectSyncs(next, connection.open);
    const added = syncs.filter(({ sync }) => names.has(entryNameOf(sync)));
    for (const { sync } of added) {
      if (!sync.to.every(({ secret }) => meant.has(secretLabel(secret)))) objections.set(sync.name, WOULD_WRITE);
    }
    const results = await dryRunOf(added, connection, { trigger: "init", concurrency: config.concurrency });
    for (const { sync, destinations } of [...results, ...unresolved.filter(({ sync }) => names.has(sync))]) {
      const outcome = destinations.find(({ outcome }) => outcome !== "unchanged");
      if (outcome) objections.set(sync, describe(outcome));
    }
    return objections;
  } finally {
    await connection.stores.close();
  }
}

const describe = (outcome: Outcome): string => (isFault(outcome) ? `${outcome.code}: ${outcome.message}` : WOULD_WRITE);
