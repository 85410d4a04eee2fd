import { FILLER, unescaped } from "../../decode/text/pem.ts";

const BLOCK =
  /-----BEGIN ([A-Z0-9 #]*(?:CERTIFICATE|REQUEST|PRIVATE KEY|PKCS ?#?7|EC PARAMETERS))-----(.*?)-----END \1-----/gs;
/** What a key that is encrypted the old OpenSSL way starts with. */
const HEADERS = /Proc-Type: ?4,ENCRYPTED\s*DEK-Info: ?[\w-]+,[0-9A-Fa-f]+/;

export interface PemBlock {
  label: string;
  /** As it is written, less headers and escapes. */
  body: string;
  base64: string;
  hasHeaders: boolean;
  isEscaped: boolean;
}

export function blocksOf(text: string): PemBlock[] {
  return [...text.matchAll(BLOCK)].map(([, label = "", written = ""]) => {
    const plain = unescaped(written);
    const body = plain.replace(HEADERS, "");
    return { label, body, base64: body.replace(FILLER, ""), hasHeaders: body !== plain, isEscaped: plain !== written };
  });
}

export const withoutBlocks = (text: string): string => text.replace(BLOCK, "\n");

/** What stands where PEM needs a line break, if anything is amiss. */
export function brokenLineBreaks(text: string): string | undefined {
  const blocks = blocksOf(text);
  if (blocks.some(({ isEscaped }) => isEscaped)) return "literal \\n";
  const joined = blocks.find(({ body }) => !/^[ \t]*[\r\n]/.test(body) || !/[\r\n][ \t>]*$/.test(body.slice(-256)));
  if (joined) return /[ \t]/.test(joined.body) ? "spaces" : "missing";
  return /-----[ \t]*-----BEGIN/.test(text) ? "missing between blocks" : undefined;
}
