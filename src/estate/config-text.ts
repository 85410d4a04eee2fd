// The text of the config that `init` prints: the user's own, with the new syncs added.
import { randomUUID } from "node:crypto";
import { dirname, isAbsolute, resolve } from "node:path";
import { type Document, isCollection, isMap, isSeq, parseDocument } from "yaml";
import type { Config } from "../config/config.ts";
import { flowYaml, yamlPairs } from "../inspect/flow-yaml.ts";
import { counted, isoTime, printable } from "../model/text.ts";
import { STORE_KINDS } from "../stores/registry.ts";
import type { Holding } from "./holdings.ts";
import type { Adoption } from "./patterns.ts";
import type { LeftAlone, Proposal } from "./proposal.ts";

const WIDTH = 120;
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

export interface TextOptions {
  /** Where the editor finds the JSON schema. */
  schema: string;
  /** The text is likely to be saved in another folder than the config that it is made from. */
  mayMove: boolean;
}

export function configText(config: Config, { adoptions, leftAlone }: Proposal, options: TextOptions): string {
  const document = parseDocument(withoutEarlierList(config.text), { merge: true, logLevel: "error" });
  if (options.mayMove) makePathsAbsolute(document, dirname(config.file));
  for (const node of [document.contents, document.get("stores")]) {
    if (isCollection(node)) node.flow = false;
  }

  // The parser keeps the user's part as it was. The new part is laid out here, and takes the place of a marker.
  const marker = `marker-${randomUUID()}`;
  if (!isSeq(document.get("syncs"))) document.set("syncs", document.createNode(document.toJS().syncs ?? []));
  const syncs = document.get("syncs");
  if (isSeq(syncs) && adoptions.length) {
    syncs.flow = false;
    syncs.add(marker);
  }
  const added = `${config.syncs.length ? "\n" : ""}${syncLines(adoptions).join("\n")}`;
  const body = document.toString({ lineWidth: 0 }).replace(new RegExp(`^ *- ${marker}$`, "m"), () => added);
  const schemaLine = `# yaml-language-server: $schema=${printable(options.schema)}\n`;
  return (/^# *yaml-language-server:/m.test(body) ? "" : schemaLine) + body + leftAloneText(leftAlone);
}

/** The list that an earlier `init` wrote is out of date. */
function withoutEarlierList(text: string): string {
  const start = text.indexOf(LEFT_ALONE);
  if (start < 0) return text;
  return `${text.slice(0, start).trimEnd()}\n${text.slice(start + LEFT_ALONE.length).replace(/^(\n# {3}.*)*\n?/, "")}`;
}

function makePathsAbsolute(document: Document, folder: string): void {
  const stores: Record<string, Record<string, unknown>> = document.toJS().stores;
  for (const [name, given] of Object.entries(stores)) {
    const kind = STORE_KINDS.find(({ options }) => options.shape.type.value === given.type);
    for (const option of kind?.pathOptions ?? []) {
      const path = given[option];
      if (typeof path !== "string" || isAbsolute(path)) continue;
      // An entry that is an alias has no keys of its own to change.
      if (!isMap(document.getIn(["stores", name]))) document.setIn(["stores", name], document.createNode(given));
      document.setIn(["stores", name, option], resolve(folder, path));
    }
  }
}

function syncLines(adoptions: Adoption[]): string[] {
  const lines = INTRODUCTION.map((line) => `  # ${line}`);
  const told = new Set<string[]>();
  for (const adoption of adoptions) {
    const notes = notesOn(adoption).filter((note) => !told.has(note));
    for (const note of notes) told.add(note);
    const comments = [describe(adoption.holdings), ...notes.flat()];
    lines.push("", ...comments.map((line) => `  # ${printable(line)}`), ...entryLines(adoption));
  }
  return lines;
}

/** Each note stands above the first sync that it concerns. */
function notesOn({ entry: { to }, holdings }: Adoption): string[][] {
  const notes: string[][] = [];
  const lacksHistory = holdings[0]?.shares.some(({ secret }) => !secret.reference.store.traits.removal);
  if (to.some(({ allowRaces }) => allowRaces)) notes.push(RACES);
  if (lacksHistory && to.some(({ adopt }) => adopt)) notes.push(NO_HISTORY);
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
  const oneLine = `    to: ${flowYaml(to)}`;
  const lines = listItem(yamlPairs(settings), "  ");
  if (oneLine.length <= WIDTH) return [...lines, oneLine];
  return [...lines, "    to:", ...to.flatMap((destination) => listItem(yamlPairs(destination), "      "))];
}

const listItem = (pairs: string[], indent: string): string[] =>
  pairs.map((pair, index) => `${indent}${index === 0 ? "-" : " "} ${pair}`);

function leftAloneText(leftAlone: LeftAlone[]): string {
  if (!leftAlone.length) return "";
  const lines = leftAlone.flatMap(({ secrets, reason }) => [`#   ${secrets.join(", ")}`, `#     ${reason}`]);
  return `\n${[LEFT_ALONE, ...lines.map(printable)].join("\n")}\n`;
}
