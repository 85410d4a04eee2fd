import { expect, test } from "vitest";
import { combined, project, site } from "../support/project.ts";

const drop = combined(site());
const dropsAt = (...paths) => Object.fromEntries(paths.map((path) => [`drops/${path}`, drop]));

async function written(from, secret, ...paths) {
  const lines = await project(
    { name: secret, from: `drops:${from}`, to: [{ secret: `store:${secret}` }] },
    dropsAt(...paths),
  ).writes();
  return lines.map((line) => line.secret).sort();
}

test("a pattern may have several placeholders, of any name", async () => {
  const secrets = await written("{team}/tls-{site}.pem", "{site}.{team}", "a/tls-x.pem", "b/tls-x.pem", "b/other.pem");
  expect(secrets).toEqual(["store:x.a", "store:x.b"]);
});

test("{name**} spans folders", async () => {
  expect(await written("tls/{name**}.pem", "{name}", "tls/a.pem", "tls/b/c/d.pem", "e.pem")).toEqual([
    "store:a",
    "store:b/c/d",
  ]);
});

test("{name**} at the end takes the first folder that has a file", async () => {
  const secrets = await written("{name**}", "{name**}", "a/site.pem", "a/copy/site.pem", "b/c/site.pem", "stray.pem");
  expect(secrets).toEqual(["store:a", "store:b/c"]);
});

test("two matches that would share a name collide", async () => {
  const sync = { name: "{a}-{b}", from: "drops:{a}/{b}.pem", to: [{ secret: "store:{a}/{b}" }] };
  await project(sync, dropsAt("x-y/z.pem", "x/y-z.pem")).refuses("name_collision");
});

test("an optional pattern with no match is no error", async () => {
  const sync = { name: "{name}", from: "drops:{name}", to: [{ secret: "store:{name}" }] };
  await project(sync).refuses("source_missing");
  await project({ ...sync, optional: true }).idles();
});
