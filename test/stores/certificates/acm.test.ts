import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { fakeAcm } from "../../support/fakes/acm.ts";
import { setOf } from "../../support/fakes/certificate-service.ts";
import { authority, issue, newKey } from "../../support/pki.ts";
import { combined, issuing, root, site } from "../../support/project.ts";
import { certificateContract } from "./contract.ts";
import { FORCE, openStore, served, serviceProject } from "./tools.ts";

const acm = await fakeAcm();
afterAll(acm.stop);
beforeEach(() => {
  acm.reset();
  acm.now = Date.now;
});

const [current, renewed] = [site(20), site(10)];
const SHOP_TAG = { "certcanon:name": "shop" };
const isListing = ({ operation }) => operation === "ListCertificates";
const toArn = (arn) => serviceProject(acm, { to: [{ secret: `service:${arn}` }] });

/** A clock for the server and the adapters that only their waits and the test move. */
function testClock() {
  let time = Date.now();
  acm.now = () => time;
  const sleep = async (ms) => {
    // The waits for a quota are booked on the real clock, so only the whole seconds of other pauses count.
    if (ms % 1000 === 0) time += ms;
  };
  return { now: acm.now, sleep };
}

certificateContract(acm, { read: "acm:ListCertificates", write: "acm:ImportCertificate" });

describe("names", () => {
  test("an ARN takes over a certificate, with no right to list and no change of its tags", async () => {
    const arn = acm.add(served(current), { team: "web" });
    acm.deny("ListCertificates");
    const shop = toArn(arn);
    await shop.drop(combined(current)).idles();
    expect(await shop.drop(combined(renewed)).writes()).toMatchObject([{ id: arn }]);
    expect(acm.versions(arn)).toEqual([served(current), served(renewed)]);
    expect(acm.tags(arn)).toEqual({ team: "web" });
  });

  test("an ARN that does not exist is never created", async () => {
    const shop = toArn("arn:aws:acm:us-east-1:111122223333:certificate/gone").drop(combined(current));
    expect(await shop.refuses("store_error")).toContain("check the ARN");
  });

  test("a certificate that is named both by its ARN and by its tag is imported once, and the ARN is refused", async () => {
    const arn = acm.put("shop", served(current));
    const shop = serviceProject(acm, { to: [{ secret: `service:${arn}` }, { secret: "service:shop" }] });
    const { events } = await shop.drop(combined(renewed)).sync();
    expect(events("refused")).toMatchObject([{ code: "name_collision", secret: `service:${arn}` }]);
    expect(acm.count("ImportCertificate")).toBe(1);
  });

  test("a mistyped ARN is not taken for a name", async () => {
    const { store } = await openStore(acm);
    await expect(store.read("arn:aws:acm:us-east-1:certificate/x")).rejects.toMatchObject({ code: "unstorable" });
  });

  test("two with one tag are a collision that names both, until one loses the tag", async () => {
    const arns = [acm.add(served(current), { ...SHOP_TAG }), acm.add(served(current), { ...SHOP_TAG })];
    const message = await serviceProject(acm).drop(combined(renewed)).refuses("name_collision");
    for (const arn of arns) expect(message).toContain(arn);

    const { store } = await openStore(acm);
    expect((await store.changes.peek(["shop"])).size).toBe(0);
    acm.secrets.get(arns[0]).tags = {};
    expect(await store.read("shop")).toMatchObject({ id: arns[1] });
  });

  test("a certificate that is given the tag while the process runs is found", async () => {
    const arn = acm.add(served(current));
    const clock = testClock();
    const { store } = await openStore(acm, {}, clock);
    expect(await store.list("")).toEqual([arn]);
    acm.secrets.get(arn).tags = SHOP_TAG;
    await clock.sleep(2000);
    expect(await store.read("shop")).toMatchObject({ id: arn });
  });

  test("a certificate that is deleted while the process runs is imported anew", async () => {
    const { save } = await openStore(acm);
    acm.secrets.delete((await save("shop", current)).id);
    expect(await save("shop", current)).toMatchObject({ outcome: "written", id: acm.ids("shop")[0] });
  });

  test("tags that cannot be read never pass for a free name", async () => {
    acm.put("shop", served(current));
    acm.deny("ListTagsForCertificate");
    const message = await serviceProject(acm).drop(combined(renewed)).refuses("store_error");
    expect(message).toContain("acm:ListTagsForCertificate");
  });
});

describe("what ACM would refuse", () => {
  test.each([
    ["rsa", "RSA 2048"],
    ["p384", "EC P-384"],
  ])("a renewal with a key of %s in place of p256", async (kind, spelled) => {
    acm.put("shop", served(current));
    const shop = serviceProject(acm).drop(combined(site(5, { key: newKey(kind) })));
    const message = await shop.refuses("consumer_would_reject", ...FORCE);
    expect(message).toContain(spelled);
    expect(message).toContain("EC P-256");
  });

  test("a renewal that drops a usage, which the service itself refuses too", async () => {
    acm.put("shop", served(site(20, { usages: ["server", "client"] })));
    const dropping = site(5, { usages: ["client"] });
    await serviceProject(acm)
      .drop(combined(dropping))
      .refuses("consumer_would_reject", ...FORCE);
    await expect((await openStore(acm)).save("shop", dropping)).rejects.toThrow("must keep the key usages");
  });

  test("a certificate that ACM issued, by its ARN or by its tag", async () => {
    const arn = acm.add(served(current), SHOP_TAG, "AMAZON_ISSUED");
    for (const shop of [toArn(arn), serviceProject(acm)]) {
      expect(await shop.drop(combined(renewed)).refuses("consumer_would_reject")).toContain("ACM issued");
    }
  });

  const manyNames = Array.from({ length: 1200 }, (_, number) => `host-${number}.example.test`);
  test.each([
    ["only while it is valid", { days: [-20, -1] }],
    ["version 3", { v1: true }],
    ["32,768 bytes", { names: manyNames }],
  ])("%s", async (limit, options) => {
    const shop = serviceProject(acm).drop(combined(issue("www.example.test", issuing, options)));
    expect(await shop.refuses("consumer_would_reject", ...FORCE)).toContain(limit);
  });
});

test("a root that the service adds to the chain, its own or another, is no change and holds back no renewal", async () => {
  acm.put("shop", setOf(current, issuing, root, authority("Another Root")));
  await serviceProject(acm).drop(combined(current)).idles();
  await serviceProject(acm).drop(combined(renewed)).writes();
});

describe("a first import", () => {
  test("is waited for until it is listed, so that the next process finds it", async () => {
    const clock = testClock();
    acm.listLagMs = 10_000;
    acm.loseReplies();
    await (await openStore(acm, {}, clock)).save("shop", current);
    const next = await openStore(acm, {}, clock);
    expect(await next.store.read("shop")).toMatchObject({ state: "present" });
    expect(acm.ids("shop")).toHaveLength(1);
  });

  test("that stays unlisted is a warning, and this process still knows it", async () => {
    acm.listLagMs = Infinity;
    const { save } = await openStore(acm);
    expect(await save("shop", current)).toMatchObject({ warnings: [{ code: "import_unlisted" }] });
    await save("shop", renewed);
    expect(acm.ids("shop")).toHaveLength(1);
    expect(acm.current("shop")).toEqual(served(renewed));
  });

  test("that is neither answered nor listed is not sent again for five minutes, even by a store with new options", async () => {
    const clock = testClock();
    const memory = new Map();
    const { store, save } = await openStore(acm, {}, { ...clock, memory });
    acm.inject("down", 1, ({ write }) => write);
    await expect(save("shop", current)).rejects.toThrow("does not list it");
    await store.reload();
    await expect(save("shop", current)).rejects.toThrow("does not list it");
    const changed = await openStore(acm, { timeoutSeconds: 20 }, { ...clock, memory });
    await expect(changed.save("shop", current)).rejects.toThrow("does not list it");
    expect(acm.writes()).toHaveLength(1);
    await clock.sleep(300_000);
    expect(await save("shop", current)).toMatchObject({ outcome: "written" });
  });

  test("that was listed is not repeated by a store with new options whose list is stale", async () => {
    const memory = new Map();
    await (await openStore(acm, {}, { memory })).save("shop", current);
    acm.inject("stale", Infinity, isListing);
    const changed = await openStore(acm, { timeoutSeconds: 20 }, { memory });
    await expect(changed.save("shop", current)).rejects.toThrow("does not list it");
    expect(acm.ids("shop")).toHaveLength(1);
  });

  test("with a lost reply and stale lists makes one certificate", async () => {
    acm.loseReplies();
    acm.inject("stale", 6, isListing);
    const shop = serviceProject(acm).drop(combined(current));
    await shop.writes();
    await shop.idles();
    expect(acm.ids("shop")).toHaveLength(1);
  });

  test("that races another is reported, and no later pass adds a third", async () => {
    acm.before = ({ operation }) => {
      if (operation === "ImportCertificate") acm.add(served(current), { ...SHOP_TAG });
    };
    const shop = serviceProject(acm).drop(combined(current));
    const [warning] = (await shop.sync()).events("warning");
    expect(warning.code).toBe("import_duplicated");
    for (const arn of acm.ids("shop")) expect(warning.msg).toContain(arn);
    await shop.refuses("name_collision");
    expect(acm.ids("shop")).toHaveLength(2);
  });
});

describe("idle passes", () => {
  const names = Array.from({ length: 20 }, (_, number) => `site-${number}`);
  beforeEach(() => {
    for (const name of names) acm.put(name, served(current));
  });

  test("a cold one makes one call for each certificate that others imported, and none for those that ACM issued", async () => {
    acm.add(served(current), {}, "AMAZON_ISSUED");
    const shop = serviceProject(acm, { name: "{name}", from: ["drops:{name}"], to: [{ secret: "service:{name}" }] });
    for (const name of names) shop.put({ [`drops/${name}/site.pem`]: combined(current) });
    await shop.idles();
    expect(acm.calls).toHaveLength(2 + names.length);
  });

  test("a cold one over certificates that we imported makes two calls in all, and still sees a renewal", async () => {
    const shop = serviceProject(acm, { name: "{name}", from: ["drops:{name}"], to: [{ secret: "service:{name}" }] });
    for (const name of names) shop.put({ [`drops/${name}/site.pem`]: combined(renewed) });
    await shop.writes();
    acm.calls = [];
    await shop.idles();
    expect(acm.calls.map(({ operation }) => operation)).toEqual(["ListCertificates", "GetResources"]);
    await shop.put({ "drops/site-3/site.pem": combined(current) }).refuses("older_than_stored");
    expect(await shop.put({ "drops/site-3/site.pem": combined(site(5)) }).writes()).toHaveLength(1);
  });

  test("a real pass tags what an earlier release imported, and the next cold one makes two calls", async () => {
    for (const { imports } of acm.secrets.values()) imports[0].summary.ImportedAt -= 3600;
    const shop = serviceProject(acm, { name: "{name}", from: ["drops:{name}"], to: [{ secret: "service:{name}" }] });
    for (const name of names) shop.put({ [`drops/${name}/site.pem`]: combined(current) });
    await shop.sync("--dry-run");
    await shop.run("status");
    expect(acm.writes()).toEqual([]);
    expect((await shop.sync()).status).toBe(0);
    expect(acm.writes().map(({ operation }) => operation)).toEqual(names.map(() => "AddTagsToCertificate"));
    acm.calls = [];
    await shop.idles();
    expect(acm.calls).toHaveLength(2);
  });

  test("hundreds that are named by their ARNs are tagged too, and the next cold one makes few calls", async () => {
    const arns = Array.from({ length: 251 }, () => acm.add(served(current)));
    for (const { imports } of acm.secrets.values()) imports[0].summary.ImportedAt -= 3600;
    async function coldLook() {
      const { store } = await openStore(acm);
      acm.calls = [];
      const found = await store.changes.peek(arns, { mayOmitContent: true });
      const whole = await Promise.all(
        arns.map((arn) => found.get(arn).complete?.([current.der, issuing.der], true) ?? found.get(arn)),
      );
      return whole.map(({ content }) => `${content.get("certificate").bytes}`.trim());
    }
    await coldLook();
    expect(new Set(await coldLook())).toEqual(new Set([current.pem.trim()]));
    expect(acm.calls.map(({ operation }) => operation)).toEqual(["ListCertificates", ...Array(3).fill("GetResources")]);
    acm.put(arns[0], served(renewed));
    expect((await coldLook())[0]).toBe(renewed.pem.trim());
  });

  test("without the tagging API, each certificate's tags are read singly", async () => {
    acm.deny("GetResources");
    expect((await (await openStore(acm)).store.changes.peek(names)).size).toBe(names.length);
    expect(acm.count("ListTagsForCertificate")).toBe(names.length);
  });

  test("a certificate that we imported is known from its tag, until somebody imports another", async () => {
    const { save } = await openStore(acm);
    const { id, version } = await save("site-3", renewed);
    const importedAt = acm.secrets.get(id).imports.at(-1).at;
    const hashes = [renewed, issuing].map(({ sha256 }) => sha256.slice(0, 32));
    expect(acm.tags(id)["certcanon:import"]).toBe(`1 ${importedAt} ${hashes.join(" ")}`);

    async function coldLook(known) {
      const { store } = await openStore(acm);
      acm.calls = [];
      const peeked = (await store.changes.peek(["site-3"], { mayOmitContent: true })).get("site-3");
      const whole = (await peeked.complete?.(known.map(({ der }) => der))) ?? peeked;
      const leaf = `${whole.content.get("certificate").bytes}`.trim();
      return { version: whole.version, leaf, gets: acm.count("GetCertificate") };
    }
    expect(await coldLook([issuing, renewed])).toEqual({ version, leaf: renewed.pem.trim(), gets: 0 });
    expect(await coldLook([renewed])).toEqual({ version, leaf: renewed.pem.trim(), gets: 1 });
    acm.put("site-3", served(current));
    expect(await coldLook([issuing, renewed])).toMatchObject({ leaf: current.pem.trim(), gets: 1 });
  });

  test("a later one makes one call in all, and two more for a certificate that was imported since", async () => {
    const { store } = await openStore(acm);
    const before = await store.changes.peek(names);
    acm.calls = [];
    expect(await store.changes.peek(names)).toEqual(before);
    expect(acm.calls).toHaveLength(1);

    acm.put("site-3", served(renewed));
    const { content } = (await store.changes.peek(names)).get("site-3");
    expect(`${content.get("certificate").bytes}\n`).toBe(renewed.pem);
    expect(acm.calls).toHaveLength(4);
  });

  test("a stale certificate is not kept beside a fresh listing", async () => {
    const { store } = await openStore(acm);
    acm.put("site-3", served(renewed));
    acm.inject("stale", 1, ({ operation, name }) => operation === "GetCertificate" && name === "site-3");
    await store.changes.peek(names);
    const { content } = (await store.changes.peek(names)).get("site-3");
    expect(`${content.get("certificate").bytes}\n`).toBe(renewed.pem);
  });

  test("reads at the same time share their listings and the index of tags", async () => {
    const { store } = await openStore(acm);
    await Promise.all(names.map((name) => store.read(name)));
    expect(acm.count("ListCertificates")).toBe(1);
    expect(acm.count("ListTagsForCertificate")).toBe(names.length);
  });
});
