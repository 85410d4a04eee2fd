// A leaf and the CAs beside it change in one version, so that no reader gets one delivery's leaf with another's CAs.
import { describe, expect, test } from "vitest";
import { inPlaceStores } from "../support/in-place.ts";
import { crlf, DAY, pems } from "../support/pki.ts";
import { project } from "../support/project.ts";
import { leafOf, newA, newCa, newRoot, oldA, oldCa, oldRoot, skip } from "../support/two-roots.ts";

const { servers } = await inPlaceStores();
const setOf = (leaf, ...cas) => ({ tls: leaf.pem + leaf.keyPem, ca: pems(...cas) });
const [before, renewed] = [setOf(oldA, oldCa, oldRoot), setOf(newA, newCa, newRoot)];
const early = setOf(leafOf("a", newCa, -2), newCa, newRoot);
let count = 0;

/** `seen` has each value that the secret had after a call, beginning with the latest one that `deliver` stored. */
async function site(type, ...accepted) {
  const server = servers[type];
  const name = `whole${count++}`;
  const isMap = type === "vault" || type === "kubernetes";
  const syncOf = (field, kind, format) => {
    const secret = `cloud:${name}#${field}`;
    return { name: field, kind, from: secret, to: [{ secret, format, allowRaces: true }] };
  };
  const syncs = [syncOf("tls", "certificate", "combined"), syncOf("ca", "bundle", "bundle")];
  const shop = { ...project(syncs, {}, { cloud: server.config }), server, seen: [] };
  shop.value = () => {
    const { tls, ca } = isMap ? server.fields(name) : JSON.parse(server.current(name));
    return { tls: `${tls}`, ca: `${ca}` };
  };
  let version = "";
  shop.watch = () => {
    if (server.currentVersion(name) !== version) shop.seen.push(shop.value());
    version = server.currentVersion(name);
  };
  shop.deliver = (set) => {
    server.put(name, isMap ? set : JSON.stringify(set));
    shop.seen.length = 0;
    server.after = shop.watch;
    shop.watch();
  };
  for (const set of accepted) {
    shop.deliver(set);
    expect((await shop.sync()).status).toBe(0);
  }
  return shop;
}

/** A mark or a hold may make a version in Kubernetes, with the same content. */
const changesIn = ({ seen }) => seen.filter((one, index) => JSON.stringify(one) !== JSON.stringify(seen[index - 1]));

describe.each(["aws", "gcp", "azure", "vault"])("on %s, a renewal with other CAs that is overwritten", (type) => {
  test.each([
    ["empty fields", { tls: "", ca: "" }],
    ["an older set with the accepted CAs", setOf(leafOf("a", oldCa, 50), oldCa, oldRoot)],
  ])("with %s is taken up whole", async (_, bad) => {
    const shop = await site(type, before);
    shop.deliver(renewed);
    shop.deliver(bad);
    expect((await shop.sync()).status).toBe(1);
    expect((await shop.sync()).status).toBe(0);
    await shop.idles();
    expect(changesIn(shop)).toEqual([bad, before, renewed]);
  });
});

test("an overwritten renewal does not bring back CAs that have been replaced since", async () => {
  const shop = await site("gcp", before);
  const [leaf, stale] = [leafOf("a", oldCa, 1), leafOf("a", oldCa, 50)];
  shop.deliver(setOf(leaf, oldCa, oldRoot));
  shop.deliver(setOf(stale, oldCa, oldRoot, newRoot));
  await shop.sync("--only", "ca");
  const { ca } = shop.value();
  await shop.sync();
  expect([shop.value(), ca.includes(newRoot.pem)]).toEqual([{ tls: leaf.pem + leaf.keyPem, ca }, true]);
});

describe.each(Object.keys(servers))("on %s", (type) => {
  test("a stale delivery is undone, and then forced, in one version each", async () => {
    const shop = await site(type, renewed);
    shop.deliver(before);
    const { events } = await shop.sync();
    expect(events("refused").map(({ sync }) => sync)).toEqual(["tls", "ca"]);
    expect((await shop.sync()).status).toBe(0);
    expect((await shop.sync("--only", "tls", "--force")).status).toBe(0);
    await shop.idles();
    expect(changesIn(shop)).toEqual([before, renewed, before]);
  });

  test("an early delivery is undone and taken up whole", async () => {
    const shop = await site(type, before);
    shop.deliver(early);
    expect((await shop.sync()).status).toBe(1);
    skip(3 * DAY);
    expect((await shop.writes()).map(({ sync }) => sync)).toEqual(["tls", "ca"]);
    expect(changesIn(shop)).toEqual([early, before, early]);
  });

  test("a rollback takes one version, and ends in one summary", async () => {
    const shop = await site(type, before, renewed);
    const { status, events } = await shop.run("rollback", "--only", "tls");
    if (type === "kubernetes") return expect(events("refused")).toMatchObject([{ code: "no_material" }]);
    expect([status, events("pass")]).toMatchObject([0, [{ written: 2 }]]);
    await shop.idles();
    expect(changesIn(shop)).toEqual([renewed, before]);
  });

  test("a renewal or a re-export in other bytes costs one version", async () => {
    const shop = await site(type, before);
    const respelled = { tls: crlf(renewed.tls), ca: crlf(renewed.ca) };
    for (let times = 0; times < 2; times++) {
      shop.deliver(respelled);
      expect((await shop.sync()).status).toBe(0);
      expect(changesIn(shop)).toEqual([respelled, renewed]);
    }
  });
});

test("the CAs cannot be rolled back from under their leaf", async () => {
  const shop = await site("aws", before, renewed);
  const { events } = await shop.run("rollback", "--only", "ca");
  expect(events("refused")).toMatchObject([{ code: "chain_incomplete" }]);
  expect(shop.value()).toEqual(renewed);
});

describe("when AWS fails from any write on", () => {
  const cases = {
    "an undo": { accepted: [renewed], delivery: before, command: ["sync"], end: renewed },
    "--force": { accepted: [renewed], refused: before, command: ["sync", "--only", "tls", "--force"], end: before },
    "a rollback": { accepted: [before, renewed], command: ["rollback", "--only", "tls"], end: before },
  };
  test.each(Object.keys(cases))("%s is done whole, or not at all", async (what) => {
    const { accepted, delivery, refused, command, end } = cases[what];
    for (let allowed = 0, wasCut = true; wasCut; allowed++) {
      const shop = await site("aws", ...accepted);
      if (refused ?? delivery) shop.deliver(refused ?? delivery);
      if (refused) await shop.sync();
      let writes = 0;
      shop.server.before = ({ write }) => (write && ++writes > allowed ? "deny" : undefined);
      await shop.run(...command);
      shop.server.before = undefined;
      wasCut = writes > allowed;

      if (shop.value().tls !== end.tls) await shop.run(...command);
      await shop.sync();
      expect(shop.value(), `after ${allowed} writes`).toEqual(end);
      for (const value of shop.seen) expect([before, renewed]).toContainEqual(value);
    }
  });
});
