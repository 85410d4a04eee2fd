import { execFileSync } from "node:child_process";
import { closeSync, mkdirSync, openSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { file } from "../../src/stores/file/definition.ts";
import { open } from "../../src/stores/file/store.ts";
import { scratch, writeFiles } from "../support/cli.ts";

/** A file store that is closed when the test ends. */
export async function openFiles(root, options = {}, context = {}) {
  const store = await open(file.options.parse({ type: "file", root, settleSeconds: 0, ...options }), context);
  onTestFinished(() => store.close());
  return store;
}

/** A store on a new folder with these files, and ways to look at what it does there. Its usual secret is `a`. */
export async function filesIn(files = {}, options = {}, context = {}) {
  const root = scratch(files);
  const store = await openFiles(root, options, context);
  const text = (path) => readFileSync(join(root, path), "utf8");
  return {
    root,
    store,
    text,
    mode: (path) => statSync(join(root, path)).mode & 0o777,
    write: async (value, { name = "a", base = undefined, access = undefined } = {}) =>
      store.write(name, { content: Buffer.from(value), base: base ?? (await store.read(name)), access }),
    versions: () => readdirSync(join(root, ".versions/a")).map((entry) => `${entry}=${text(`.versions/a/${entry}`)}`),
  };
}

/** A new folder with files, and with symlinks from each path to its target. */
export function linked(files, links) {
  const root = scratch(files);
  for (const [path, target] of Object.entries(links)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    symlinkSync(target, join(root, path));
  }
  return root;
}

/**
 * Makes a read of this secret block in the kernel, as on a dead mount: its version is a pipe that nobody writes to.
 * Gives the function that lets that read go on.
 */
export function hangReads(root, name) {
  const pipe = join(root, ".versions", name, "1");
  writeFiles(root, { [name]: "value" });
  mkdirSync(dirname(pipe), { recursive: true });
  execFileSync("mkfifo", [pipe]);
  return () => {
    const writer = openSync(pipe, "r+");
    rmSync(pipe);
    closeSync(writer);
  };
}
