import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import {
  Composer,
  type CST,
  type Document,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  visit,
  type YAMLError,
} from "yaml";
import { describeFileError, UsageError } from "../model/errors.ts";
import { MIB } from "../model/limits.ts";
import { printable } from "../model/text.ts";
import { buildConfig, type Config } from "./config.ts";
import { type ConfigProblem, type Path, problemsOf, wordIssue } from "./problems.ts";
import { configSchema, storesConfigSchema } from "./schema.ts";

const MOST_PROBLEMS_SHOWN = 20;
/** Finding a problem's line takes a search of the file. */
const MOST_PROBLEMS_LOCATED = 200;
const MOST_BYTES = 4 * MIB;
const MOST_DEPTH = 32;
/** The parser's memory grows with these, and not with the bytes. A sync has 40 to 70. */
const MOST_TOKENS = 600_000;
const SHORTEN = "Use patterns in place of long lists of syncs, or split it into several configs.";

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
  const at = (offset: number) => `${file}, line ${lineCounter.linePos(offset).line}`;
  // The parser's warnings quote the file, so they stay off.
  const composer = new Composer({ merge: true, uniqueKeys: false, logLevel: "error" });
  const [first, second] = composer.compose(parseWithinLimits(file, text, lineCounter), true, text.length);
  const document = first as Document;
  const [syntaxError] = document.errors;
  if (syntaxError) throw invalid([`${at(syntaxError.pos[0])}: not valid YAML: ${wordSyntaxError(syntaxError, text)}`]);
  if (second) {
    throw invalid([
      `${at(second.range[0])}: not valid YAML: the file has more than one document. Remove the --- between them.`,
    ]);
  }
  const repeated = offsetOfRepeatedKey(document);
  if (repeated !== undefined) throw invalid([`${at(repeated)}: not valid YAML: this key is given twice.`]);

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
      .slice(0, MOST_PROBLEMS_LOCATED)
      .map(({ path, message }) => ({ offset: offsetOf(document.contents, path), text: `${keyOf(path)}: ${message}` }))
      .sort((a, b) => a.offset - b.offset)
      .map(({ offset, text }) => `${at(offset)}: ${text}`),
    problems.length,
  );
}

export async function readConfigText(file: string): Promise<string> {
  const bytes = await buffer(createReadStream(file, { end: MOST_BYTES })).catch((error) => {
    throw invalid([`cannot read the config ${file}: ${describeFileError(error)}.`]);
  });
  if (bytes.length > MOST_BYTES) throw invalid([`${file}: the config is over ${MOST_BYTES / MIB} MiB. ${SHORTEN}`]);
  // YAML ends a line at a lone CR too, but the parser does not.
  return legacyHookDecode(bytes).replace(/\r\n?/g, "\n");
}

/** Counting needs no memory, so it comes before parsing. */
function hasTooManyTokens(text: string): boolean {
  let count = 0;
  for (const _ of new Lexer().lex(text)) if (++count > MOST_TOKENS) return true;
  return false;
}

/** Feeds the parser token by token. Left to itself, it runs out of memory on a megabyte of brackets. */
function* parseWithinLimits(file: string, text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  // The start of a file that is too long is still parsed, since bad nesting there is the likelier cause.
  let tokensLeft = hasTooManyTokens(text) ? 1000 : Infinity;
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === "error") return;
    }
    if (parser.stack.length > MOST_DEPTH) {
      throw invalid([
        `${file}, line ${lines.linePos(parser.offset).line}: the config is nested over ${MOST_DEPTH} deep. Check its brackets and indentation.`,
      ]);
    }
    if (--tokensLeft === 0) throw invalid([`${file}: the config has over ${MOST_TOKENS} YAML tokens. ${SHORTEN}`]);
  }
  yield* parser.end();
}

/** The parser's own check compares every pair of keys, which takes minutes on a large file. */
function offsetOfRepeatedKey(document: Document): number | undefined {
  let offset: number | undefined;
  visit(document, {
    Map(_key, { items }) {
      const seen = new Set<unknown>();
      for (const key of items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) offset ??= key.range?.[0];
        seen.add(key.value);
      }
    },
  });
  return offset;
}

function toData(document: Document, file: string): unknown {
  try {
    return document.toJS({ maxAliasCount: 100_000 });
  } catch {
    throw invalid([
      `${file}: not valid YAML: an alias has no anchor, or expands without end. Put a value that starts with * in quotes.`,
    ]);
  }
}

function wordSyntaxError({ message }: YAMLError, text: string): string {
  const pasted = text.split("\n").findIndex((line) => /^ *\u00a0|^[^#]*[:-]\u00a0/.test(line));
  if (pasted >= 0) return `line ${pasted + 1} has a no-break space, as text from a web page may. Type a plain one.`;
  // What follows a colon is quoted from the file.
  return `${message.replace(/(?<! ): .*/s, "")}. Indent with spaces, and quote a value that contains {name} or starts with *.`;
}

function invalid(lines: string[], total = lines.length): UsageError {
  const more = total - MOST_PROBLEMS_SHOWN;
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
