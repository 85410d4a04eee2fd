import { chmodSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { combined, project, site } from "../support/project.ts";

const drop = combined(site());
const writing = (options) => project({ to: [{ secret: "store:shop", ...options }] }).drop(drop);
const modeOf = (shop) => statSync(shop.path("store/shop")).mode & 0o777;

test("a file gets its mode, and a wrong one is put right with no new version", async () => {
  const shop = writing({ mode: "0640" });
  await shop.writes();
  expect(modeOf(shop)).toBe(0o640);
  chmodSync(shop.path("store/shop"), 0o600);
  await shop.idles("--dry-run");
  expect(modeOf(shop)).toBe(0o600);
  await shop.idles();
  expect(modeOf(shop)).toBe(0o640);
});

test("a key that all can read is warned of, and a certificate is not", async () => {
  expect((await writing({ mode: "0644" }).sync()).events("warning")).toMatchObject([{ code: "key_readable" }]);
  expect((await writing({ mode: "0644", format: "fullchain" }).sync()).events("warning")).toEqual([]);
});

test("a mode that YAML reads as a number is a config error", async () => {
  expect(await writing({ mode: 640 }).run("validate")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("mode: must be text. Put it in quotes."),
  });
});
