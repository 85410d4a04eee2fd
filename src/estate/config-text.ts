// The text of the config that `init` prints: the user's own, with the new syncs added.
import { dirname } from "node:path";
import type { Config } from "../config/config.ts";
import { flowYaml, yamlPairs } from "../inspect/flow-yaml.ts";
import { counted, isoTime, printable } from "../model/text.ts";
import type { Holding } from "./holdings.ts";
import { withAbsolutePaths, withSyncLines } from "./own-text.ts";
import type { Adoption } from "./patterns.ts";
import type { LeftAlone, Proposal } from "./proposal.ts";

const WIDTH = 118;
const LEFT_ALONE = "# Not adopted. Cure what you can, and run `init` on this file to add it.";

const INTRODUCTION = [
  "Each of these syncs keeps secrets in place, in the layout that they have. Its first pass writes nothing.",
  "When a job stores the same material in other bytes, the next pass brings today's bytes back. Where those are not",
  "canonical, `adopt` pins their version. New material is written once, in canonical form.",
];
const RACES = [
  "allowRaces: this store has no compare-and-swap. If a job writes a secret in the same moment as certcanon,",
  "certcanon's version can hide the job's. To rule that out, give the sync a `to` that nothing else writes.",
];
const NO_HISTORY = [
  "A store without history cannot bring pinned bytes back: a re-export stays, with the warning `pin_lost`.",
];
const WITH_ROOT = [
  "includeRoot: the chain ends with its root. Unless a pin brings that back, a re-export or a renewal without it is",
  "refused as `chain_incomplete`. If jobs may leave it out, keep the root in a secret and name that under `trust`.",
];
const PATTERN = [
  "A pattern takes every later secret of such a name: it fails on one that holds no certificate, and keeps only the PEM",
  'of one with other text. Leave those out with a line such as `exclude: ["*-password"]`.',
];

export interface TextOptions {
  /** Where the editor finds the JSON schema. */
  schema: string;
  /** The text is likely to be saved in another folder than the config that it is made from. */
  mayMove: boolean;
}

export function configText(config: Config, { adoptions, leftAlone }: Proposal, options: TextOptions): string {
  let body = `${withoutEarlierList(config.text).trimEnd()}\n`;
  if (options.mayMove) body = withAbsolutePaths(body, dirname(config.file));
  if (adoptions.length) body = withSyncLines(body, syncLines(adoptions, body));
  const schemaLine = `# yaml-language-server: $schema=${printable(options.schema)}\n`;
  return (/^# *yaml-language-server:/m.test(body) ? "" : schemaLine) + body + leftAloneText(leftAlone);
}

/** The list that an earlier `init` wrote is out of date. */
function withoutEarlierList(text: string): string {
  const start = text.indexOf(LEFT_ALONE);
  if (start < 0) return text;
  return `${text.slice(0, start).trimEnd()}\n${text.slice(start + LEFT_ALONE.length).replace(/^(\n# {3}.*)*\n?/, "")}`;
}

function syncLines(adoptions: Adoption[], earlierText: string): string[] {
  const notesOfAll = [INTRODUCTION, ...adoptions.flatMap(notesOn)];
  const told = new Set([...new Set(notesOfAll)].filter(([line = ""]) => earlierText.includes(line)));
  const lines = told.has(INTRODUCTION) ? [] : [...INTRODUCTION.map((line) => `# ${line}`), ""];
  for (const adoption of adoptions) {
    const notes = notesOn(adoption).filter((note) => !told.has(note));
    for (const note of notes) told.add(note);
    const comments = [describe(adoption.holdings), ...notes.flat()];
    lines.push(...comments.map((line) => `# ${printable(line)}`), ...entryLines(adoption), "");
  }
  return lines.slice(0, -1);
}

/** Each note stands above the first sync that it concerns. */
function notesOn({ entry: { to }, holdings }: Adoption): string[][] {
  const notes: string[][] = [];
  const lacksHistory = holdings[0]?.shares.some(({ secret }) => !secret.reference.store.traits.removal);
  if (to.some(({ allowRaces }) => allowRaces)) notes.push(RACES);
  if (lacksHistory && to.some(({ adopt }) => adopt)) notes.push(NO_HISTORY);
  for (const [index, { adopt }] of to.entries()) {
    const advice = holdings[0]?.shares[index]?.secret.reference.store.traits.pinAdvice;
    if (adopt && advice && !notes.includes(advice)) notes.push(advice);
  }
  if (to.some(({ includeRoot }) => includeRoot)) notes.push(WITH_ROOT);
  if (holdings.length > 1) notes.push(PATTERN);
  return notes;
}

function describe(holdings: Holding[]): string {
  if (holdings.length > 1) return `${holdings.length} secrets in canonical form, and any later one of such a name.`;
  const [{ canonical, certificate, problems }] = holdings as [Holding];
  if (canonical?.kind === "csr") return `A request for ${canonical.request.subject}`;
  const notes = problems.map(({ reason }) => `. ${reason}`).join("");
  if (canonical?.kind === "bundle")
    return `A bundle of ${counted(canonical.certificates.length, "certificate")}${notes}`;
  return `${certificate?.subject}, until ${isoTime(certificate?.notAfter ?? 0).slice(0, 10)}${notes}`;
}

function entryLines({ entry }: Adoption): string[] {
  const { to, ...settings } = entry;
  const oneLine = `  to: ${flowYaml(to)}`;
  const lines = listItem(yamlPairs(settings), "");
  if (oneLine.length <= WIDTH) return [...lines, oneLine];
  return [...lines, "  to:", ...to.flatMap((destination) => listItem(yamlPairs(destination), "    "))];
}

const listItem = (pairs: string[], indent: string): string[] =>
  pairs.map((pair, index) => `${indent}${index === 0 ? "-" : " "} ${pair}`);

function leftAloneText(leftAlone: LeftAlone[]): string {
  if (!leftAlone.length) return "";
  const lines = leftAlone.flatMap(({ secrets, reason }) => [`#   ${secrets.join(", ")}`, `#     ${reason}`]);
  return `\n${[LEFT_ALONE, ...lines.map(printable)].join("\n")}\n`;
}
