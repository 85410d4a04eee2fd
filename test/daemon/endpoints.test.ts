import { readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ca, EVERY_SECOND, eventually, renewals, SHOP, startDaemon } from "../support/daemon.ts";
import { tlsSite } from "../support/fakes/tls-site.ts";

const [first, second, third] = renewals("shop.example.test");
const files = { "drops/shop/site.pem": first.drop };
const NOT_SERVED = { code: "not_served", sync: "shop" };

const shows = (daemon, line) => eventually(async () => expect(await daemon.metrics()).toContain(line));
const current = (address, state) =>
  `certcanon_endpoint_current{sync="shop",address="${address}",state="${state}"} ${Number(state === "current")}`;
const notServed = (address, value) => `certcanon_endpoint_not_served{sync="shop",address="${address}"} ${value}`;

function reconfigure(daemon, changes) {
  const config = JSON.parse(readFileSync(join(daemon.folder, "certcanon.yaml"), "utf8"));
  daemon.write({ "certcanon.yaml": JSON.stringify({ ...config, ...changes }) });
}

test("a rotation that is not served is warned of once, when its grace ends, and cleared when it is", async () => {
  const { address, present } = await tlsSite([first, ca]);
  const daemon = await startDaemon({ syncs: [{ ...SHOP, serves: [{ address }], graceMinutes: 0.02 }] }, { files });
  await shows(daemon, current(address, "current"));
  daemon.write({ "drops/shop/site.pem": second.drop });
  expect(await daemon.logged("warning", NOT_SERVED)).toMatchObject({ address, state: "stale" });
  await shows(daemon, notServed(address, 1));

  daemon.write({ "drops/shop/site.pem": third.drop });
  expect((await daemon.logged("warning", NOT_SERVED, 2)).since).toBeDefined();
  expect(daemon.events("cleared")).toEqual([]);

  present(third, ca);
  reconfigure(daemon, { schedule: EVERY_SECOND });
  expect(await daemon.logged("cleared", NOT_SERVED)).toMatchObject({ address });
  await shows(daemon, notServed(address, 0));
  expect(await daemon.metrics()).not.toContain('state="stale"');
  expect(daemon.events("warning", NOT_SERVED)).toHaveLength(2);
});

test("the grace counts from the write, also after a restart, and an entry's own comes first", async () => {
  const [late, patient] = [await tlsSite([second, ca]), await tlsSite([second, ca])];
  const config = {
    syncs: [{ ...SHOP, serves: [{ address: late.address }, { address: patient.address, graceMinutes: 600 }] }],
  };
  const before = await startDaemon(config, { files });
  await shows(before, current(late.address, "stale"));
  expect(before.events("warning")).toEqual([]);
  before.child.kill();
  expect(await before.exited).toBe(0);

  const twoHoursAgo = new Date(Date.now() - 7_200_000);
  utimesSync(join(before.folder, "out/.versions/shop/1"), twoHoursAgo, twoHoursAgo);
  const after = await startDaemon(config, { folder: before.folder });
  expect(await after.logged("warning", NOT_SERVED)).toMatchObject({ address: late.address });
  await shows(after, notServed(patient.address, 0));
});

test("a reload that adds or removes an endpoint takes effect", async () => {
  const { address } = await tlsSite([first]);
  const daemon = await startDaemon({}, { files });
  reconfigure(daemon, { syncs: [{ ...SHOP, serves: [{ address, graceMinutes: 0 }] }] });
  await daemon.logged("warning", { ...NOT_SERVED, state: "incomplete_chain" });
  reconfigure(daemon, { syncs: [SHOP] });
  await daemon.logged("cleared", NOT_SERVED);
  expect(await daemon.metrics()).not.toContain(address);
});

test("not_served is notified", async () => {
  const { address } = await tlsSite([second, ca]);
  const notify = [{ type: "command", run: [process.execPath, "--version"], events: ["not_served"] }];
  const daemon = await startDaemon({ notify, syncs: [{ ...SHOP, serves: [{ address, graceMinutes: 0 }] }] }, { files });
  expect(await daemon.logged("notified")).toMatchObject({ sync: "shop" });
});
