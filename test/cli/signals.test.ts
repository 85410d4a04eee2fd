import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { MAIN } from "../support/cli.ts";
import { combined, project, site } from "../support/project.ts";

test("SIGTERM ends a sync after its writes in flight, which it counts, and the next pass does the rest", async () => {
  const drop = combined(site());
  const drops = Object.fromEntries(Array.from({ length: 200 }, (_, number) => [`drops/${number}/site.pem`, drop]));
  const fleet = project({ name: "site-{name}", from: ["drops:{name}"], to: [{ secret: "store:{name}" }] }, drops);
  const child = spawn(process.execPath, [MAIN, "sync", "-c", fleet.config]);
  const lines = [];
  createInterface(child.stdout)
    .on("line", (line) => lines.push(JSON.parse(line)))
    .once("line", () => child.kill("SIGTERM"));
  const [status] = await once(child, "close");

  const written = lines.filter(({ event }) => event === "written").length;
  expect(lines.at(-1)).toMatchObject({ event: "stopped", msg: expect.stringContaining(`after ${written} of 200`) });
  expect(status).toBe(1);
  expect((await fleet.run("sync")).events("pass")).toMatchObject([{ written: 200 - written, unchanged: written }]);
});
