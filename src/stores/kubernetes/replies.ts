import type { IncomingMessage } from "node:http";
import { MIB } from "../../model/limits.ts";
import { Failure } from "../transport/failure.ts";

const MAX_REPLY_MIB = 64;

/** It decodes as the bytes come. Kept until a page of megabytes is whole, they would stay until a full collection. */
export async function textOf(response: IncomingMessage): Promise<string> {
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) {
    text += chunk;
    if (text.length > MAX_REPLY_MIB * MIB) {
      throw new Failure("rejected", `the API server's reply is over ${MAX_REPLY_MIB} MiB; narrow it with a selector`);
    }
  }
  return text;
}

/** Unlike `readline`, this fails when the connection breaks, and never gives half a line. */
export async function* linesOf(response: IncomingMessage): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    yield* lines.filter(Boolean);
  }
}
