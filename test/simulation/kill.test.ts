// The real process, killed again and again in the middle of a pass on the file store.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, watch } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { certcanon, MAIN, scratch, writeFiles } from "../support/cli.ts";
import { crlf } from "../support/pki.ts";
import { RENEWALS } from "./material.ts";
import { seeded } from "./random.ts";

const SITES = Array.from({ length: 60 }, (_, index) => `site${index}`);
const FORMATS = ["json", "fullchain", "private_key"];
const SECRETS = SITES.flatMap((site) => FORMATS.map((format) => ({ name: `${site}.${format}`, format })));
const KILLS_A_ROUND = 10;

const CONFIG = {
  stores: { drops: { type: "file", root: "drops", settleSeconds: 0 }, out: { type: "file", root: "out" } },
  syncs: [
    {
      name: "{name}",
      from: ["drops:{name}.pem"],
      to: FORMATS.map((format) => ({ secret: `out:{name}.${format}`, format })),
    },
  ],
};

/** Kills a pass once it has changed the store's folder so many times. Gives the signal that ended it, if one did. */
async function killedAfter(changes, config, out) {
  let seen = 0;
  const watcher = watch(out, () => ++seen === changes && child.kill("SIGKILL"));
  const child = spawn(process.execPath, [MAIN, "sync", "-c", config], { stdio: "ignore" });
  const [, signal] = await once(child, "exit");
  watcher.close();
  return signal;
}

test("SIGKILL in mid-pass tears no value, and each renewal ends as one version", { timeout: 600_000 }, async () => {
  const folder = scratch({ "certcanon.yaml": JSON.stringify(CONFIG), "out/.keep": "" });
  const [config, out] = [join(folder, "certcanon.yaml"), join(folder, "out")];
  const read = (...path) => (existsSync(join(out, ...path)) ? readFileSync(join(out, ...path), "utf8") : undefined);
  function archived(name) {
    const entries = existsSync(join(out, ".versions", name)) ? readdirSync(join(out, ".versions", name)) : [];
    const numbers = entries.filter((entry) => !entry.startsWith(".")).sort();
    return numbers.map((number) => read(".versions", name, number));
  }
  const random = seeded("kill");

  // The first round creates the secrets, and the second replaces them.
  for (const round of [0, 1]) {
    const valuesOf = (format) => RENEWALS.slice(0, round + 1).map(({ formats }) => formats[format]);
    writeFiles(
      folder,
      Object.fromEntries(SITES.map((site) => [`drops/${site}.pem`, crlf(RENEWALS[round].formats.combined)])),
    );
    let interrupted = 0;
    for (let kill = 0; kill < KILLS_A_ROUND; kill++) {
      const signal = await killedAfter(random.between(1, 200), config, out);
      for (const { name, format } of SECRETS) {
        const values = valuesOf(format);
        expect([values[round - 1], values[round]], name).toContain(read(name));
        expect([values.slice(0, round), values], name).toContainEqual(archived(name));
      }
      if (signal && SECRETS.some(({ name, format }) => read(name) !== valuesOf(format)[round])) interrupted++;
    }
    expect(interrupted).toBeGreaterThan(0);

    expect((await certcanon(["sync", "-c", config])).status).toBe(0);
    for (const { name, format } of SECRETS) {
      expect(read(name), name).toBe(valuesOf(format)[round]);
      expect(archived(name), `the archive of ${name}`).toEqual(valuesOf(format));
    }
  }
  expect((await certcanon(["sync", "-c", config])).events("pass")).toMatchObject([{ unchanged: SECRETS.length }]);
});
