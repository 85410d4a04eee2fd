// What a pass and the file store must do together.
import { chmodSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { SecretFile } from "../../src/stores/file/secret-file.ts";
import { pems } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const leaf = site(20);

test.each([
  ["an empty file", "combined", "", 0o640],
  ["a file with only certificates", "combined", pems(leaf, issuing), 0o640],
  ["an empty file", "fullchain", "", 0o644],
])("%s that all can read, given format %s, lets others read no key", async (_, format, before, mode) => {
  const shop = project({ to: [{ secret: "store:shop", format }] }, { "store/shop": before });
  const path = join(dirname(shop.config), "store/shop");
  chmodSync(path, 0o644);
  await shop.drop(combined(leaf)).writes(...(before ? ["--only", "shop", "--force"] : []));
  expect(statSync(path).mode & 0o777).toBe(mode);
});

test("a disk that has no room for the last part of a set leaves every part as it was", async ({ onTestFinished }) => {
  const shop = project({ to: ["fullchain", "private_key"].map((format) => ({ secret: `store:${format}`, format })) });
  await shop.drop(combined(leaf)).writes();
  const before = shop.contents();
  const { prepare } = SecretFile.prototype;
  const spy = vi.spyOn(SecretFile.prototype, "prepare").mockImplementation(async function (change) {
    if (this.path.endsWith("private_key")) throw Object.assign(new Error(), { code: "ENOSPC" });
    return prepare.call(this, change);
  });
  onTestFinished(() => spy.mockRestore());
  const { status, events } = await shop.drop(combined(site(10))).sync();
  expect(status).toBe(1);
  expect(JSON.stringify(events("failed"))).toContain("ENOSPC");
  expect(shop.contents()).toEqual(before);
});
