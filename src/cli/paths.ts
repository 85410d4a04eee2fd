import { createReadStream, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describeFileError, errorCode, Refusal, UsageError } from "../model/errors.ts";
import type { SourceFile } from "../model/material.ts";
import { checkLimits } from "../stores/file/disk.ts";
import { listFiles } from "../stores/file/listing.ts";
import type { Io } from "../system/io.ts";

/** Reads the files and folders of a command line as one source. */
export async function readPaths(paths: string[], io: Io): Promise<SourceFile[]> {
  const files: SourceFile[] = [];
  let total = 0;
  for (const path of paths) {
    try {
      for (const file of await readPath(path, io)) {
        total += file.bytes.length;
        checkLimits(file.name, file.bytes.length, total, files.push(file));
      }
    } catch (error) {
      if (error instanceof Refusal) throw new Refusal(error.code, `${path}: ${error.message}`);
      if (!errorCode(error)) throw error;
      const failed = (error as NodeJS.ErrnoException).path ?? path;
      throw new Refusal("source_missing", `cannot read ${failed}: ${describeFileError(error)}.`);
    }
  }
  return files;
}

async function readPath(path: string, { stdin }: Io): Promise<SourceFile[]> {
  if (path === "-") return [{ name: "standard input", bytes: await readStream(stdin) }];
  const stats = statSync(path);
  // A pipe, as the shell's <(…) gives.
  if (!stats.isFile() && !stats.isDirectory()) return [{ name: path, bytes: await readStream(createReadStream(path)) }];
  return (listFiles(path)?.files ?? []).map((file) => ({
    name: join(path, file.name),
    bytes: readFileSync(file.path),
  }));
}

async function readStream(stream: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    checkLimits("", size);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The value of a variable that an option names. Its name is not repeated unless it looks like one. */
export function readVariable(name: string): string {
  const value = process.env[name];
  if (value !== undefined) return value;
  const subject = /^[A-Z_][A-Z0-9_]*$/.test(name) ? `the variable ${name}` : "a password's variable";
  throw new UsageError(`${subject} is not set. Export the password, and give the variable's name without a $.`);
}
