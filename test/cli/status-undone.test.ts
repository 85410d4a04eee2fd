// What `status` says of a secret in place after a job's write was undone.
import { describe, expect, test } from "vitest";
import { current, ERROR_PAGE, inPlaceStores, older, reexport, renewal, skip } from "../support/in-place.ts";
import { pems } from "../support/pki.ts";
import { combined, issuing } from "../support/project.ts";

const { adopted } = await inPlaceStores();

async function problemsOf(shop) {
  const { status, stdout } = await shop.run("status", "--json");
  expect(status).toBe(0);
  return JSON.parse(stdout).problems;
}
const undone = (cause) => [{ code: "undone", severity: "warning", message: expect.stringContaining(cause) }];

describe.each(["file", "aws", "gcp", "azure", "vault", "kubernetes"])("on %s", (type) => {
  test("it warns with the cause, until a renewal is accepted", async () => {
    const shop = await adopted(type);
    await shop.job(ERROR_PAGE);
    expect(await shop.pass()).toMatchObject({ status: 0, lines: [] });
    expect(await problemsOf(shop)).toMatchObject(undone("no_material"));
    await shop.job(combined(older));
    expect(await problemsOf(shop)).toMatchObject(undone("older_than_stored"));
    await shop.job(combined(renewal));
    expect(await problemsOf(shop)).toEqual([]);
  });
});

test("a renewal with the wrong key is named, until the job stores something sound", async () => {
  const shop = await adopted("aws");
  await shop.job(pems(renewal, issuing) + current.keyPem);
  skip(600_000);
  await shop.pass();
  expect(await problemsOf(shop)).toMatchObject(undone("key_mismatch"));
  await shop.job(reexport(current));
  expect(await problemsOf(shop)).toEqual([]);
});

test("forcing the write ends the warning", async () => {
  const shop = await adopted("file");
  await shop.job(combined(older));
  await shop.pass("--only", "shop", "--force");
  expect(await problemsOf(shop)).toEqual([]);
});
