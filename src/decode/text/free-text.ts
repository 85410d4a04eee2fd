// Reads text that is no JSON or YAML: its PEM blocks, and then any material that is encoded in the text around them.
import { setImmediate as nextTurn } from "node:timers/promises";
import { Refusal } from "../../model/errors.ts";
import type { DecodeContext } from "../context.ts";
import type { Item } from "../items.ts";
import { noteUnreadKey } from "../unread-keys.ts";
import { withoutComments } from "./comments.ts";
import { base64Runs, type EncodedRun, hexRuns } from "./encoded-runs.ts";
import { withoutEscapes } from "./escapes.ts";
import { splitPem } from "./pem.ts";
import { ELLIPSIS, refuseLoneEncryptedKey } from "./pem-damage.ts";
import { readBlocks } from "./pem-items.ts";
import { noteLayout } from "./pem-layout.ts";
import { isCutXml, refuseBadCertificateElement } from "./xml.ts";

/** Reads bytes of any form. It is handed in, because it calls this module in turn. */
type ReadBytes = (bytes: Buffer, context: DecodeContext) => Promise<Item[]>;

/** Some milliseconds of work, after which a daemon's other work gets a turn. */
const RUNS_A_TURN = 256;
const SHORTEST_MATERIAL = 16;
/** A README may show this many bytes of a value, about one line, without marking it as shortened. */
const LONGEST_EXCERPT = 75;

export async function readFreeText(text: string, context: DecodeContext, readBytes: ReadBytes): Promise<Item[]> {
  const { blocks, otherText } = splitPem(text, context);
  const items = await readBlocks(blocks);
  if (blocks.length > 0) noteLayout(text, blocks, context);
  if (otherText.length < SHORTEST_MATERIAL) return items;

  noteUnreadKey(otherText, context);
  const around = context.inside("text");
  const uncommented = withoutComments(otherText, context);
  const encoded = await readEncoded(withoutEscapes(uncommented), around, readBytes);
  if (encoded.length > 0 && isCutXml(uncommented)) throw around.damaged("its XML is cut short");
  return items.concat(encoded);
}

async function readEncoded(unescaped: string, context: DecodeContext, readBytes: ReadBytes): Promise<Item[]> {
  const found: Item[][] = [];
  let text = unescaped;
  // Plain markers were taken out of the text before, so any that it has now were escaped.
  if (text.includes("-----B")) {
    const { blocks, otherText } = splitPem(text, context);
    found.push(await readBlocks(blocks));
    if (blocks.length > 0) context.note("unpacked", "unpacked from percent-encoding or other escapes");
    text = otherText;
  }
  refuseLoneEncryptedKey(text, context);
  refuseBadCertificateElement(text, context);
  for (const findRuns of [base64Runs, hexRuns]) {
    let count = 0;
    for (const run of findRuns(text)) {
      const here = context.part(`${run.encoding} value ${++count}`).inside(run.encoding);
      found.push(await readRun(run, text, here, readBytes));
      if (count % RUNS_A_TURN === 0) await nextTurn();
    }
  }
  return found.flat();
}

async function readRun(run: EncodedRun, text: string, context: DecodeContext, readBytes: ReadBytes): Promise<Item[]> {
  context.spend("bytes", run.bytes.length);
  try {
    const items = await readBytes(run.bytes, context);
    if (items.length > 0) context.note("unpacked", `unpacked from ${run.encoding}`);
    return items;
  } catch (error) {
    const isDamaged = error instanceof Refusal && error.code === "malformed";
    if (!isDamaged) throw error;
    if (!hasEllipsis(run, text)) {
      if (!mayBeExcerpt(run, text)) throw error;
      // It may as well be the first of several quoted strings that a program joins.
      context.note("material_skipped", `a ${run.encoding} value starts like a certificate or key, but is not whole`);
    }
    return context.skip(`a shortened ${run.encoding} value`);
  }
}

const hasEllipsis = ({ end }: EncodedRun, text: string): boolean => ELLIPSIS.test(text.slice(end, end + 20));

/** Whether a value that is not whole may have been shortened on purpose. One that runs into the end of the file was cut. */
function mayBeExcerpt({ bytes, start, end }: EncodedRun, text: string): boolean {
  const isValue = start === 0 || /[=:>]\s*["']?$/.test(text.slice(Math.max(0, start - 20), start));
  return bytes.length <= LONGEST_EXCERPT && !(isValue && end === text.length);
}
