// Runs the `sh` blocks of a page of the manual, as they are written.
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { MAIN, run, scratch, writeFiles } from "./cli.ts";

/** Stops the test at the first command that fails, unless its line ends in a comment that begins "exits 1". */
const strictly = (block) =>
  `set -e -o pipefail\n${block.replace(/^(.+?) +# exits 1\b.*$/gm, "status=0; $1 || status=$?; test $status = 1")}`;

/**
 * `next()` runs the page's next block in `folder`, and gives its output. The test fails if it leaves a block out.
 * `programs` are shell scripts to put on the PATH, and `replace` maps the page's paths and addresses to the test's.
 */
export function guide(page, { folder = scratch(), env = {}, programs = {}, replace = {} } = {}) {
  const blocks = [...readFileSync(page, "utf8").matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block);
  onTestFinished(({ task }) => {
    if (task.result.state !== "fail") expect(blocks, `blocks of ${page} that were not run`).toEqual([]);
  });

  const bin = scratch();
  for (const [name, script] of Object.entries({
    certcanon: `exec "${process.execPath}" "${MAIN}" "$@"`,
    ...programs,
  })) {
    writeFiles(bin, { [name]: `#!/bin/sh\n${script}\n` });
    chmodSync(join(bin, name), 0o755);
  }

  async function shell(script, status = 0) {
    const options = { cwd: folder, env: { ...env, PATH: `${bin}:${env.PATH ?? process.env.PATH}` } };
    const result = await run("bash", ["-c", strictly(script)], options);
    expect(result.status, `${script}\n${result.stdout}${result.stderr}`).toBe(status);
    return result.stdout;
  }

  /** Runs `count` blocks in one shell, for those that share a variable, a function or a folder. */
  function next({ count = 1, status = 0 } = {}) {
    expect(blocks.length).toBeGreaterThanOrEqual(count);
    const written = blocks.splice(0, count).join("");
    const script = Object.entries(replace).reduce((text, [from, to]) => text.replaceAll(from, to), written);
    return shell(script, status);
  }

  return {
    folder,
    next,
    shell,
    read: (name) => readFileSync(join(folder, name), "utf8"),
    write: (files) => writeFiles(folder, files),
  };
}
