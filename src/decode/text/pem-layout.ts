import type { DecodeContext } from "../context.ts";
import { FILLER, type PemBlock, unescaped } from "./pem.ts";

/** More lines than a real block has; a longer text shows nothing new. */
const MOST_LINES = 10_000;

/** Notes each way in which the text around and within its blocks differs from canonical PEM. */
export function noteLayout(text: string, blocks: PemBlock[], context: DecodeContext): void {
  if (isCanonical(text, blocks)) return;
  const piece = (start: number, end?: number) => unescaped(text.slice(start, end));
  const whole = piece(0);
  if (whole.includes("\r")) context.note("crlf", whole.includes("\r\n") ? undefined : "CR line ends");
  let previousEnd = 0;
  for (const block of blocks) {
    noteGap(previousEnd === 0 ? `\n${piece(0, block.start)}` : piece(previousEnd, block.start), context);
    const inside = piece(block.start, block.end);
    if (inside.length < block.end - block.start) context.note("whitespace", "escaped line breaks");
    noteBlock(inside, block, context);
    previousEnd = block.end;
  }
  const tail = piece(previousEnd);
  const endsLine = /[\r\n]/.test(tail);
  if (!endsLine) context.note("final_newline");
  noteGap(endsLine ? tail : `${tail}\n`, context);
}

/** The bodies are known to be base64, so it is enough that markers and line ends stand where `armor` puts them. */
function isCanonical(text: string, blocks: PemBlock[]): boolean {
  let at = 0;
  for (const { label, der } of blocks) {
    const begin = `-----BEGIN ${label}-----\n`;
    const end = `-----END ${label}-----\n`;
    if (!text.startsWith(begin, at)) return false;
    at += begin.length;
    for (let left = 4 * Math.ceil(der.length / 3); left > 0; left -= 64) {
      at += Math.min(left, 64) + 1;
      if (text[at - 1] !== "\n") return false;
    }
    if (!text.startsWith(end, at)) return false;
    at += end.length;
  }
  return at === text.length;
}

const linesOf = (text: string): string[] => text.replaceAll("\ufeff", "").split(/\r{0,2}\n|\r/, MOST_LINES);

/** Canonically, one LF and nothing else stands between two blocks. */
function noteGap(gap: string, context: DecodeContext): void {
  const lines = linesOf(gap);
  const isBlank = (line: string) => /^[\s>]*$/.test(line);
  // The first and last of these lines are shared with the markers on either side.
  const between = lines.slice(1, -1);
  const shared = [lines[0] ?? "", lines.at(-1) ?? ""];
  if (between.some(isBlank)) context.note("blank_lines");
  if (lines.some((line) => !isBlank(line))) context.note("comments");
  if (lines.length === 1 || shared.some((line) => line && isBlank(line))) context.note("whitespace");
}

function noteBlock(text: string, { dekInfo }: PemBlock, context: DecodeContext): void {
  const lines = linesOf(text);
  const body = lines.slice(1, -1).filter((line) => !(dekInfo && line.includes(":")));
  const widths = body.map((line) => line.replace(FILLER, "").length);
  const filled = widths.filter(Boolean);
  const markersStandAlone = /^-----[^-]+-----[\r\n]/.test(text) && /[\r\n]-----[^-]+-----$/.test(text);
  if (!markersStandAlone || body.some((line, index) => line.length !== widths[index])) context.note("whitespace");
  // The headers of an encrypted key end with a blank line.
  if (widths.length - filled.length > (dekInfo ? 1 : 0)) context.note("blank_lines");
  if (filled.some((width, index) => (index === filled.length - 1 ? width > 64 : width !== 64))) {
    context.note("line_width");
  }
}
