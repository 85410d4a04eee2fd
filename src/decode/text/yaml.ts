import { isCollection, isPair, isScalar, Lexer, parseAllDocuments, visit } from "yaml";
import type { DecodeContext } from "../context.ts";
import type { DocumentString } from "./json.ts";

/** What any material contains: a PEM marker or some base64. Text without it is not worth parsing. */
const WORTH_PARSING = /-----B|LS0tLS1C|MI[A-Za-z0-9+/]{6}|[A-Za-z0-9+/]{40}/;
/** Material that only a YAML parser would find: base64 as a value, or PEM whose closing quote may be missing. */
const NEEDS_PARSER =
  /:\s{1,80}(["']-----B|(!!binary )?["'|>+-]{0,2}\s{0,80}(LS0tLS1C|MI[\w+/]{6})[\w+/=]*(?![\w+/=.]))/;
// The parser builds a double-quoted string by the character and any other by the line, so long ones count for more.
const CHARACTERS_A_TOKEN = 16;
const LINES_A_TOKEN = 4;

/** Undoes what a trip through a chat or a wiki does to YAML, none of which can change material. */
const tidied = (text: string): string =>
  text
    .replace(/\r(?!\n)/g, "\n")
    .replace(/[\t\u00a0]/g, " ")
    .replace(/^```\w*$/gm, "");

/** The scalars in a text of YAML documents; undefined for any other text. Aliases are not followed. */
export function yamlStrings(pasted: string, context: DecodeContext): DocumentString[] | undefined {
  if (!WORTH_PARSING.test(pasted)) return undefined;
  const text = tidied(pasted);
  for (const token of new Lexer().lex(text)) {
    const cost = token.startsWith('"') ? token.length / CHARACTERS_A_TOKEN : token.split("\n").length / LINES_A_TOKEN;
    context.spend("yamlTokens", Math.max(1, cost));
  }
  const documents = parseAllDocuments(text, { schema: "failsafe", uniqueKeys: false, prettyErrors: false });
  const error = documents.find(({ errors }) => errors.length > 0)?.errors[0];
  if (error) {
    if (!NEEDS_PARSER.test(text)) return undefined;
    const line = text.slice(0, error.pos[0]).split("\n").length;
    throw context.inside("yaml").damaged(`its YAML is cut short or not valid at line ${line}`);
  }
  if (!documents.some(({ contents }) => isCollection(contents))) return undefined;

  const values: DocumentString[] = [];
  for (const document of documents) {
    visit(document, {
      Scalar(role, { source = "" }, path) {
        const key = path.findLast(isPair)?.key;
        if (role !== "key") values.push({ key: isScalar(key) ? key.source : undefined, text: source });
      },
    });
  }
  return values;
}
