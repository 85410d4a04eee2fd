// A 200 to `?wait=true` means that all that was there at the request is written.
import { afterAll, beforeEach, expect, test } from "vitest";
import { eventually, renewals, startDaemon } from "../support/daemon.ts";
import { fakeAws } from "../support/fakes/aws.ts";

const aws = await fakeAws();
afterAll(() => aws.stop());
beforeEach(() => aws.reset());

const [site] = renewals("shop.example.test", 1);
const PATTERN = { name: "site-{name}", from: "aws:in/{name}", to: [{ secret: "out:{name}" }] };

async function daemonWithOneMatch() {
  aws.put("in/old", site.drop);
  return startDaemon({ stores: { aws: aws.config }, syncs: [PATTERN] });
}

test.each([{ sync: "site-{name}" }, { sync: "site-new" }, {}])("%j finds a pattern's new match", async (body) => {
  const daemon = await daemonWithOneMatch();
  aws.put("in/new", site.drop);
  expect((await daemon.post("job?wait=true", body)).status).toBe(200);
  expect(daemon.stored("new")).toBe(site.json);
});

test.each([{ sync: "site-new" }, {}])("%j does not share a listing that began before it", async (body) => {
  const daemon = await daemonWithOneMatch();
  // The store has answered this listing, and the answer is slow to arrive.
  let release = null;
  aws.after = () => new Promise((resolve) => (release = resolve));
  const earlier = daemon.post("job?wait=true", {});
  await eventually(() => expect(release).not.toBeNull());
  aws.after = undefined;
  aws.put("in/new", site.drop);
  const later = daemon.post("job?wait=true", body);
  // A later request has been served, so this one has arrived too.
  await daemon.post("nothing");
  release();
  expect((await later).status).toBe(200);
  expect(daemon.stored("new")).toBe(site.json);
  await earlier;
});

test("a pattern that cannot be listed is no success, though its known matches are in order", async () => {
  const daemon = await daemonWithOneMatch();
  aws.deny("ListSecrets");
  const { status, body } = await daemon.post("job?wait=true", { sync: "site-{name}" });
  expect(body.destinations).toContainEqual(expect.objectContaining({ sync: "site-{name}", code: "store_error" }));
  expect(status).toBe(422);
});
