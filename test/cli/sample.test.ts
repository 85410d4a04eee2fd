import { cpSync, readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { certcanon, scratch } from "../support/cli.ts";

test("the sample writes three secrets, and then nothing", async () => {
  const folder = scratch();
  for (const name of ["certcanon.yaml", "drops"]) {
    cpSync(join("config/sample", name), join(folder, name), { recursive: true, preserveTimestamps: true });
  }
  // A folder that was just made would be waited for, until it has settled.
  const earlier = new Date(Date.now() - 60_000);
  for (const path of readdirSync(folder, { recursive: true })) utimesSync(join(folder, path), earlier, earlier);
  const pass = () => certcanon(["sync", "-c", join(folder, "certcanon.yaml")]);
  const [first, second] = [await pass(), await pass()];
  expect(first.events("written").find(({ sync }) => sync === "shop").findings).toEqual(
    expect.arrayContaining(["crlf", "comments", "reordered", "key_encoding"]),
  );
  expect([first.status, first.events().length, first.events("pass")]).toMatchObject([0, 4, [{ written: 3 }]]);
  expect([second.status, second.events()]).toMatchObject([0, [{ event: "pass", written: 0, unchanged: 3 }]]);
});
