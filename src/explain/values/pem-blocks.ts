// How the PEM blocks that decode/ finds in a text are written.
import { DecodeContext, SourceState } from "../../decode/context.ts";
import { findBlocks, type PemBlock, unescaped } from "../../decode/text/pem.ts";
import { Refusal } from "../../model/errors.ts";

export interface WrittenBlock {
  label: string;
  der: Buffer;
  /** The text between its BEGIN and END lines, without headers, and with escapes such as `\n` undone. */
  body: string;
  /** It is a key with OpenSSL's old `DEK-Info` encryption. */
  hasHeaders: boolean;
  isEscaped: boolean;
  start: number;
  end: number;
}

const DASHES = "-----";
const HEADERS = /Proc-Type:.*?DEK-Info: ?[\w-]+,[0-9A-Fa-f]+/s;

export function pemBlocksIn(text: string): WrittenBlock[] {
  return blocksUnlessDamaged(text).map(({ label, der, dekInfo, start, end }) => {
    const bodyStart = text.indexOf(DASHES, start + DASHES.length) + DASHES.length;
    const written = text.slice(bodyStart, text.lastIndexOf(`${DASHES}END`, end - DASHES.length));
    const plain = unescaped(written);
    const body = dekInfo ? plain.replace(HEADERS, "") : plain;
    return { label, der, body, hasHeaders: dekInfo !== undefined, isEscaped: plain !== written, start, end };
  });
}

function blocksUnlessDamaged(text: string): PemBlock[] {
  try {
    return findBlocks(text, new DecodeContext(new SourceState(), "value"));
  } catch (error) {
    if (error instanceof Refusal) return [];
    throw error;
  }
}

/** The text before, between and after the blocks. */
export function textAround(text: string, blocks: WrittenBlock[]): string {
  const parts: string[] = [];
  let position = 0;
  for (const { start, end } of blocks) {
    parts.push(text.slice(position, start));
    position = end;
  }
  parts.push(text.slice(position));
  return parts.join("\n");
}

/** What stands where PEM needs a line break. Undefined if the line breaks are whole. */
export function brokenLineBreaks(text: string, blocks = pemBlocksIn(text)): string | undefined {
  if (blocks.some(({ isEscaped }) => isEscaped)) return "literal \\n";
  const joined = blocks.find(({ body }) => !hasOwnLines(body));
  if (joined) return /[ \t]/.test(joined.body) ? "spaces" : "missing";
  return /-----[ \t]*-----BEGIN/.test(text) ? "missing between blocks" : undefined;
}

/** Only the end of the body is searched, because a pattern that ends in `$` is tried at every position. */
const hasOwnLines = (body: string): boolean => /^[ \t]*[\r\n]/.test(body) && /[\r\n][ \t>]*$/.test(body.slice(-256));
