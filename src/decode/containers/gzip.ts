import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { errorCode } from "../../model/errors.ts";
import type { DecodeContext } from "../context.ts";

/** What zlib gives with `info`, which Node's types leave out. */
interface Inflated {
  buffer: Buffer;
  engine: { bytesWritten: number };
}

/** Gzip does not state its size reliably, so inflating stops at what the source has left. The caller spends that. */
export function inflateGzip(packed: Buffer, context: DecodeContext): Promise<Buffer> {
  return context.parseAsync("gzip file", async () => {
    const maxOutputLength = context.source.budget.remaining("bytes") + 1;
    const inflating = promisify(gunzip)(packed, { maxOutputLength, info: true }).catch((error) => {
      if (errorCode(error) === "ERR_BUFFER_TOO_LARGE") context.checkBudget("bytes", maxOutputLength);
      throw error;
    });
    const { buffer, engine } = (await inflating) as unknown as Inflated;
    // zlib stops without a word at bytes that are no gzip, and they may be material that was appended.
    const rest = packed.toString("latin1", engine.bytesWritten);
    if (/[^\0\s]/.test(rest)) throw context.damaged("stray bytes follow its gzip data");
    return buffer;
  });
}
