// What `status` says after a pass was killed.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { ca } from "../support/daemon.ts";
import { inProcess } from "../support/project.ts";
import { estate, first, RELOAD, second } from "./estate.ts";

const PARTS = [
  { secret: "out:crt", format: "fullchain" },
  { secret: "out:key", format: "private_key" },
];

async function beforeRenewal(to) {
  const site = estate({ notify: [RELOAD], syncs: [{ name: "shop", from: "drops:shop", to }] });
  await site.pass();
  site.drop(second);
  return { site, status: () => inProcess("status", "-c", site.file) };
}

test("a write that has yet to be announced is counted, and one that was only intended is not", async () => {
  const { site, status } = await beforeRenewal([{ secret: "out:shop" }]);
  await site.dyingPass(({ method, name }) => method === "write" && name.includes("outbox"));
  expect((await status()).stdout).toMatch(/^No problems .* The next pass writes 1\.\n/);
  await site.dyingPass(({ method, name }) => method === "write" && name === "shop");
  expect((await status()).stdout).toMatch(/^No problems .* The next pass announces what 1 sync wrote\.\n/);
  await site.pass();
  expect((await status()).stdout).not.toContain("The next pass");
});

test.each(["crt", "key"])(
  "a %s that is ahead of the other part is an error, with or without a source",
  async (part) => {
    const { site, status } = await beforeRenewal(PARTS);
    expect((await status()).status).toBe(0);
    site.write({ [`out/${part}`]: part === "key" ? second.keyPem : second.pem + JSON.parse(second.json).chain });
    const mismatch = { status: 1, stdout: expect.stringContaining("out:crt does not belong to the key in out:key") };
    expect(await status()).toMatchObject(mismatch);
    site.remove("drops/shop");
    expect(await status()).toMatchObject(mismatch);
    site.drop(second);
    expect((await site.pass()).lines.filter(({ code }) => code)).toEqual([]);
    expect((await status()).status).toBe(0);
  },
);

test("a paused sync does not hide it", async () => {
  const { site, status } = await beforeRenewal(PARTS);
  site.write({ "out/key": second.keyPem });
  site.configure({ syncs: [{ name: "shop", from: "drops:shop", to: PARTS, paused: true }] });
  expect(await status()).toMatchObject({ status: 1, stdout: expect.stringContaining("key_mismatch") });
});

test("in place, it describes the refused write, and an undo that was killed halfway is finished at once", async () => {
  const partsOf = (leaf) => ({ "out/crt": leaf.pem + ca.pem, "out/key": leaf.keyPem });
  const syncs = [{ name: "shop", from: PARTS.map(({ secret }) => secret), to: PARTS }];
  const site = estate({ notify: [RELOAD], syncs }, partsOf(second));
  await site.pass();
  site.write(partsOf(first));
  const { destinations } = JSON.parse((await inProcess("status", "-c", site.file, "--json")).stdout);
  expect(destinations[0].sha256).toBe(first.sha256);
  // File times are only as fine as the kernel's tick.
  await sleep(20);
  await site.dyingPass(({ method, name }) => method === "write" && name === "key");
  expect([site.read("out/crt"), site.read("out/key")]).toEqual([first.pem + ca.pem, second.keyPem]);
  await site.pass();
  expect([site.read("out/crt"), site.runs()]).toEqual([second.pem + ca.pem, ["shop"]]);
});

test("nor does a paused sync in place", async () => {
  const sync = { name: "shop", from: PARTS.map(({ secret }) => secret), to: PARTS };
  const site = estate({ syncs: [sync] }, { "out/crt": first.pem + ca.pem, "out/key": first.keyPem });
  await site.pass();
  site.configure({ syncs: [{ ...sync, paused: true }] });
  expect((await inProcess("status", "-c", site.file)).status).toBe(0);
  site.write({ "out/key": second.keyPem });
  const mismatch = { status: 1, stdout: expect.stringContaining("key_mismatch") };
  expect(await inProcess("status", "-c", site.file)).toMatchObject(mismatch);
});
