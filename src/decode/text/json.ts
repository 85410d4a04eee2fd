import type { DecodeContext } from "../context.ts";

/** A string in a JSON or YAML document, with the nearest key before it. */
export interface DocumentString {
  key: string | undefined;
  text: string;
}

const STARTS_AS_JSON = /^\s*(\{\s*"|\[\s*["{[]|")/;
/** A string, which may lack its end, with the colon that makes it a key; or a bracket. */
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*)(?:"(\s*:)?|\\?$)|[{}[\]]/gs;
const HINT_OF_MATERIAL = /cert|crt|key|chain|pem|pfx|-----B|"(MI|LS0t)/i;

/**
 * The strings in a JSON text; undefined for any other text. Scanning, unlike JSON.parse, also reads several documents
 * in a row, repeated keys and PEM that was pasted in with its line breaks.
 */
export function jsonStrings(text: string, context: DecodeContext): DocumentString[] | undefined {
  if (!STARTS_AS_JSON.test(text)) return undefined;
  const values: DocumentString[] = [];
  let depth = 0;
  let end = 0;
  let isCut = false;
  let key: string | undefined;
  for (const { 0: token, 1: opened, 2: colon, index } of text.matchAll(TOKEN)) {
    context.spend("parts");
    if (isForeign(text.slice(end, index), depth) || (colon && depth === 0)) return undefined;
    end = index + token.length;
    if (opened === undefined) depth += "{[".includes(token) ? 1 : -1;
    else if (token[opened.length] !== '"') isCut = true;
    else if (colon) key = unquoted(opened);
    else values.push({ key, text: unquoted(opened) });
  }
  if (isForeign(text.slice(end), depth)) return undefined;
  if ((isCut || depth > 0) && HINT_OF_MATERIAL.test(text))
    throw context.inside("json").damaged("its JSON is cut short");
  return values;
}

/** Whether what stands between two tokens shows that the text is more than JSON. */
const isForeign = (between: string, depth: number) => (depth > 0 ? between.includes("-----") : /\S/.test(between));

function unquoted(opened: string): string {
  try {
    return JSON.parse(`${opened}"`);
  } catch {
    // Raw line breaks are no JSON, but the PEM reader takes them and the escapes beside them.
    return opened.slice(1);
  }
}
