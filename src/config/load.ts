import { readFile } from "node:fs/promises";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type YAMLError } from "yaml";
import { describeFileError, UsageError } from "../model/errors.ts";
import { printable } from "../model/text.ts";
import { buildConfig, type Config } from "./config.ts";
import { type ConfigProblem, type Path, problemsOf, wordIssue } from "./problems.ts";
import { configSchema, storesConfigSchema } from "./schema.ts";

const MOST_PROBLEMS_SHOWN = 20;

interface LoadOptions {
  furtherChecks?(config: Config): ConfigProblem[];
  /** On a reload, the config in force. Its stores are used again where their entries are unchanged. */
  earlier?: Config;
  /** The config may have `stores` alone. */
  syncsOptional?: boolean;
}

export async function loadConfig(file: string, options?: LoadOptions): Promise<Config> {
  return parseConfig(file, await readConfigText(file), options);
}

/** Validates a config whole. Every problem is reported with its line. */
export async function parseConfig(
  file: string,
  text: string,
  { furtherChecks, earlier, syncsOptional }: LoadOptions = {},
): Promise<Config> {
  const lineCounter = new LineCounter();
  // The parser's warnings quote the file, so they stay off.
  const document = parseDocument(text, { lineCounter, merge: true, prettyErrors: false, logLevel: "error" });
  const at = (offset: number) => `${file}, line ${lineCounter.linePos(offset).line}`;
  const [syntaxError] = document.errors;
  if (syntaxError) throw invalid([`${at(syntaxError.pos[0])}: not valid YAML: ${wordSyntaxError(syntaxError)}`]);

  const schema = syncsOptional ? storesConfigSchema : configSchema;
  const parsed = schema.safeParse(toData(document, file), { error: wordIssue, jitless: true });
  const problems = parsed.success ? [] : problemsOf(parsed.error.issues);
  if (parsed.success) {
    const config = await buildConfig(parsed.data, { file, text, earlier }, (path, message) =>
      problems.push({ path, message }),
    );
    if (!problems.length) problems.push(...(furtherChecks?.(config) ?? []));
    if (!problems.length) return config;
  }
  throw invalid(
    problems
      .map(({ path, message }) => ({ offset: offsetOf(document.contents, path), text: `${keyOf(path)}: ${message}` }))
      .sort((a, b) => a.offset - b.offset)
      .map(({ offset, text }) => `${at(offset)}: ${text}`),
  );
}

export async function readConfigText(file: string): Promise<string> {
  try {
    // YAML ends a line at a lone CR too, but the parser does not.
    return legacyHookDecode(await readFile(file)).replace(/\r\n?/g, "\n");
  } catch (error) {
    throw invalid([`cannot read the config ${file}: ${describeFileError(error)}.`]);
  }
}

function toData(document: Document, file: string): unknown {
  try {
    return document.toJS({ maxAliasCount: 100_000 });
  } catch {
    throw invalid([`${file}: not valid YAML: an alias has no anchor. Put a value that starts with * in quotes.`]);
  }
}

function wordSyntaxError({ code, message }: YAMLError): string {
  if (code === "MULTIPLE_DOCS") return "the file holds more than one document. Remove the --- between them.";
  if (code === "DUPLICATE_KEY") return "this key is given twice.";
  // What follows a colon is quoted from the file.
  return `${message.replace(/(?<! ): .*/s, "")}. Indent with spaces, and quote a value that holds {name} or starts with *.`;
}

function invalid(lines: string[]): UsageError {
  const more = lines.length - MOST_PROBLEMS_SHOWN;
  const shown = lines.slice(0, MOST_PROBLEMS_SHOWN).map(printable);
  return new UsageError([...shown, ...(more > 0 ? [`… and ${more} more.`] : [])].join("\n"));
}

const keyOf = (path: Path): string =>
  path
    .map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`))
    .join("")
    .slice(1) || "the config";

/** Where the path's key stands or, if it is missing, its nearest parent. */
function offsetOf(node: unknown, [step, ...rest]: Path, fallback = 0): number {
  if (isMap(node)) {
    const pair = node.items.find(({ key }) => isScalar(key) && String(key.value) === step);
    if (isNode(pair?.key)) return offsetOf(pair.value, rest, pair.key.range?.[0]);
  }
  const item = isSeq(node) && typeof step === "number" ? node.items[step] : undefined;
  return isNode(item) ? offsetOf(item, rest, item.range?.[0]) : fallback;
}
