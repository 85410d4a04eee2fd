// The text of the config that `init` prints: the user's own, with the new syncs added.
import { dirname } from "node:path";
import type { Config } from "../config/config.ts";
import { flowYaml, yamlPairs } from "../inspect/flow-yaml.ts";
import { counted, isoTime, printable } from "../model/text.ts";
import { withAbsolutePaths, withSyncLines } from "./edit-config.ts";
import type { Adoption } from "./patterns.ts";
import type { LeftAlone, Proposal } from "./proposal.ts";
import type { FoundSet } from "./sets.ts";

const WIDTH = 118;
const LEFT_ALONE = "# Not adopted. Fix what you can, and run `init` on this file to add it.";
/** The heading and its lines. A saved config may have the heading in other words. */
const EARLIER_LIST = /\n*^# Not adopted\. .*`init`.*(\r?\n# {3}.*)*/m;

const INTRODUCTION = [
  "Each of these syncs keeps secrets in place, in the layout that they have. The first pass accepts them as they",
  "are, so run it before any job writes. After that, a renewal is accepted, and a re-export or a bad write is undone.",
];
const RACES = [
  "allowRaces: this store has no compare-and-swap. If a job writes a secret in the same moment as certcanon,",
  "certcanon's version can hide the job's until the next pass.",
];
const PATTERN = [
  "A pattern takes every later secret of such a name, and fails on one that is not laid out like these.",
  'Leave those out with a line such as `exclude: ["*-password"]`.',
];

export interface TextOptions {
  /** Where the editor finds the JSON schema. */
  schema: string;
  /** The text is likely to be saved in another folder than the config that it is made from. */
  mayMove: boolean;
}

export function configText(config: Config, { adoptions, leftAlone }: Proposal, options: TextOptions): string {
  let body = `${config.text.replace(EARLIER_LIST, "").trimEnd()}\n`;
  if (options.mayMove) body = withAbsolutePaths(body, dirname(config.file));
  if (adoptions.length) body = withSyncLines(body, syncLines(adoptions, body));
  const schemaLine = `# yaml-language-server: $schema=${printable(options.schema)}\n`;
  return (/^# *yaml-language-server:/m.test(body) ? "" : schemaLine) + body + leftAloneText(leftAlone);
}

function syncLines(adoptions: Adoption[], earlierText: string): string[] {
  const printed = new Set<string[]>();
  function isNew(note: string[]): boolean {
    if (printed.has(note)) return false;
    printed.add(note);
    return !note.every((line) => earlierText.includes(line));
  }
  const lines = isNew(INTRODUCTION) ? [...INTRODUCTION.map((line) => `# ${line}`), ""] : [];
  for (const adoption of adoptions) {
    const comments = [describe(adoption), ...notesOn(adoption).filter(isNew).flat()];
    lines.push(...comments.map((line) => `# ${printable(line)}`), ...entryLines(adoption), "");
  }
  return lines.slice(0, -1);
}

/** Each note stands above the first sync that it concerns. */
function notesOn({ entry: { to }, sets }: Adoption): string[][] {
  const advice = sets[0]?.locations[0]?.secret.reference.store.traits.inPlaceAdvice;
  const notes = advice ? [advice] : [];
  if (to.some(({ allowRaces }) => allowRaces)) notes.push(RACES);
  if (sets.length > 1) notes.push(PATTERN);
  return notes;
}

function describe({ sets, isBesideLeaf }: Adoption): string {
  if (sets.length > 1) return `${sets.length} secrets with one layout, and any later one of such a name.`;
  const [{ canonical, certificate, problems }] = sets as [FoundSet];
  if (canonical?.kind === "csr") return `A request for ${canonical.request.subject}`;
  const notes = problems.map(({ reason }) => `. ${reason}`).join("");
  if (isBesideLeaf) return `The CAs that are stored beside a certificate, and are checked along with it${notes}`;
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
