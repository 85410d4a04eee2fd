// A job writes a secret that is kept in place, on each store.
import { rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { formatNote, parseNote } from "../../src/sync/in-place/note.ts";
import {
  current,
  ERROR_PAGE,
  early,
  inPlaceStores,
  older,
  original,
  reexport,
  renewal,
  skip,
} from "../support/in-place.ts";
import { authority, bundleFormat, crlf, DAY, pems } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const { servers, adopted } = await inPlaceStores();

/** The arguments of the command that a message gives, less the config. */
const rollbackIn = (message) => ["rollback", ...message.match(/`certcanon rollback -c FILE (.*)`/)[1].split(" ")];

describe.each(["file", ...Object.keys(servers)])("in place on %s", (type) => {
  test("each re-export is undone, and an idle pass writes nothing", async () => {
    const shop = await adopted(type);
    for (const bytes of [reexport(current), combined(current)]) {
      expect(await shop.job(bytes)).toMatchObject({ status: 0, summary: ["restored"] });
      expect(shop.value()).toBe(original);
    }
    const writes = shop.server?.writes().length;
    expect(await shop.pass()).toMatchObject({ status: 0, lines: [] });
    expect(shop.server?.writes().length).toBe(writes);
  });

  test.each([
    ["other", reexport],
    ["canonical", combined],
  ])("a renewal in %s bytes is announced once, against the accepted version", async (_, bytesOf) => {
    const shop = await adopted(type);
    const changes = { sha256: { from: current.sha256, to: renewal.sha256 }, key: "new" };
    expect(await shop.job(bytesOf(renewal))).toMatchObject({ status: 0, lines: [{ reason: "rotated", changes }] });
    expect(shop.value()).toBe(combined(renewal));
    expect((await shop.pass()).lines).toEqual([]);
    expect((await shop.job(original)).summary).toEqual(["restored", "older_than_stored"]);
    expect(shop.value()).toBe(combined(renewal));
  });

  test("a bad delivery is undone, and --force accepts the last one", async () => {
    const shop = await adopted(type);
    for (const [bytes, code] of [
      [ERROR_PAGE, "no_material"],
      [combined(site(1, { subject: "other.example.test" })), "different_names"],
      [combined(site(400)), "expired"],
      [reexport(older), "older_than_stored"],
    ]) {
      expect(await shop.job(bytes)).toMatchObject({ status: 1, summary: ["restored", code] });
      expect(shop.value()).toBe(original);
    }
    expect(await shop.pass()).toMatchObject({ status: 0, lines: [] });
    await shop.job(reexport(current));
    const forced = await shop.pass("--only", "shop", "--force");
    expect(forced).toMatchObject({ status: 0, lines: [{ reason: "rotated", lifted: ["older_than_stored"] }] });
    expect((await shop.pass()).lines).toEqual([]);
    expect(shop.value()).toBe(combined(older));
  });

  test("an early renewal is undone, refused again, and taken up when its time comes", async () => {
    const shop = await adopted(type);
    expect((await shop.job(reexport(early))).summary).toEqual(["restored", "not_yet_valid"]);
    expect(await shop.pass()).toMatchObject({ status: 1, summary: ["not_yet_valid"] });
    expect(shop.value()).toBe(original);
    skip(3 * DAY);
    expect(await shop.pass()).toMatchObject({ status: 0, summary: ["rotated"] });
    expect(shop.value()).toBe(combined(early));
  });

  test("a half-done delivery is left for five minutes", async () => {
    const shop = await adopted(type);
    const half = pems(renewal, issuing) + current.keyPem;
    expect(await shop.job(half)).toMatchObject({ status: 1, summary: ["key_mismatch"] });
    expect(shop.value()).toBe(half);
    expect((await shop.job(reexport(renewal))).summary).toEqual(["rotated"]);

    expect((await shop.job(renewal.pem + renewal.keyPem)).summary).toEqual(["chain_incomplete"]);
    skip(420_000);
    expect((await shop.pass()).summary).toEqual(["restored", "chain_incomplete"]);
    expect(shop.value()).toBe(combined(renewal));
  });

  test.each([
    ["key", pems(renewal, issuing) + current.keyPem],
    ["chain", renewal.pem + renewal.keyPem],
  ])("a rollback over a wrong %s leaves the way open for the whole renewal", async (_, half) => {
    const shop = await adopted(type);
    const [{ msg }] = (await shop.job(half)).lines;
    const command = rollbackIn(msg);
    expect((await shop.run(...command)).status).toBe(0);
    expect(shop.value()).toContain(current.pem.split("\n")[1]);
    expect(await shop.job(combined(renewal))).toMatchObject({ status: 0, summary: ["rotated"] });
  });

  test("the rollback that a refusal gives does no harm once a pass has undone the write", async () => {
    const shop = await adopted(type);
    await shop.job(combined(site(50)));
    const [{ msg }] = (await shop.job(pems(renewal, issuing) + current.keyPem)).lines;
    skip(420_000);
    await shop.pass();
    const undone = shop.value();
    await shop.run(...rollbackIn(msg));
    expect(shop.value()).toBe(undone);
    expect(await shop.job(combined(renewal))).toMatchObject({ status: 0, summary: ["rotated"] });
  });

  test("a bundle gains and loses a CA, and an overwrite is undone", async () => {
    const cas = ["A", "B", "C", "D"].map((subject) => authority(subject));
    const shop = await adopted(type, pems(...cas.slice(0, 3)), { kind: "bundle", format: "bundle" });
    expect((await shop.job(`${shop.value()}\n${cas[3].pem}`)).lines).toMatchObject([{ changes: { added: ["CN=D"] } }]);
    expect((await shop.job(pems(...cas.slice(1)))).lines).toMatchObject([{ changes: { removed: ["CN=A"] } }]);
    expect((await shop.job(cas[1].pem)).summary).toEqual(["restored", "would_shrink"]);
    expect(shop.value()).toBe(bundleFormat(...cas.slice(1)));
  });
});

test("the hold of a file that was deleted still keeps the certificate out", async () => {
  const shop = project({ from: "drops:shop.pem", to: [{ secret: "store:shop", format: "combined" }] });
  for (const leaf of [current, renewal]) {
    shop.put({ "drops/shop.pem": combined(leaf) });
    await shop.writes();
  }
  expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
  rmSync(shop.path("store/shop"));
  await shop.refuses("rolled_back");
});

test("a newer delivery ends the wait of an early one", async () => {
  const shop = await adopted("file");
  await shop.job(combined(early));
  await shop.job(combined(renewal));
  skip(3 * DAY);
  expect((await shop.pass()).lines).toEqual([]);
});

test.each(["aws", "gcp", "azure", "vault"])("on %s, so does the accepted value, stored again", async (type) => {
  const shop = await adopted(type);
  await shop.job(combined(early));
  expect(await shop.job(original)).toMatchObject({ status: 0, lines: [] });
  skip(3 * DAY);
  expect([(await shop.pass()).lines, shop.value()]).toEqual([[], original]);
});

test("a dry run says what a pass would refuse, and changes nothing", async () => {
  const shop = await adopted("file");
  shop.put(combined(older));
  const before = shop.contents();
  expect(await shop.pass("--dry-run")).toMatchObject({ status: 1, summary: ["older_than_stored"] });
  expect(shop.contents()).toEqual(before);
});

test("an expired certificate is not accepted first", async () => {
  const to = [{ secret: "store:shop", format: "combined", adopt: true }];
  const shop = project({ from: "store:shop", to }, { "store/shop": combined(site(400)) });
  await shop.refuses("expired");
  await shop.put({ "store/shop": original }).idles();
});

test("a renewal without the accepted root reuses it", async () => {
  const withRoot = (leaf) => pems(leaf, issuing, root) + leaf.keyPem;
  const to = [{ secret: "store:shop", format: "combined", adopt: true, includeRoot: true }];
  const shop = project({ from: "store:shop", to }, { "store/shop": withRoot(current) });
  await shop.idles();
  await shop.put({ "store/shop": combined(renewal) }).writes();
  expect(shop.read()).toBe(withRoot(renewal));
});

test("a renewal is not undone for a fault that the accepted version has too", async () => {
  const shop = await adopted("file");
  const secret = `store:${shop.name}`;
  shop.configure({ from: secret, trust: "drops:missing", to: [{ secret, format: "combined", adopt: true }] });
  expect((await shop.job(reexport(renewal))).summary).toEqual(["source_missing"]);
  expect(shop.value()).toBe(reexport(renewal));
});

test("another sync reads the accepted version, and not a half-done delivery", async () => {
  const inPlace = { from: "store:shop", to: [{ secret: "store:shop", format: "combined", adopt: true }] };
  const copy = { name: "copy", from: "store:shop", to: [{ secret: "store:copy", format: "fullchain" }] };
  const shop = project([inPlace, copy], { "store/shop": original });
  await shop.writes();
  const { events } = await shop.put({ "store/shop": pems(renewal, issuing) }).sync();
  expect(events("refused")).toMatchObject([{ sync: "shop", code: "key_missing" }]);
  expect(shop.read("store/copy")).toBe(pems(current, issuing));
});

describe("two syncs on fields of one secret", () => {
  const { aws } = servers;
  const cas = ["A", "B", "C"].map((subject) => authority(subject));
  const secretWith = (leaf, bundle, token) =>
    JSON.stringify({ tls: combined(leaf), ca: bundleFormat(...bundle), token });
  const sync = (name, kind, format) => ({
    name,
    kind,
    from: `aws:both#${name}`,
    to: [{ secret: `aws:both#${name}`, format, adopt: true }],
  });
  const accepted = () => {
    const { versions, labels } = aws.secrets.get("both");
    return versions.get(labels.CERTCANON_ACCEPTED).SecretString;
  };

  test("bring back the spacing of the JSON, and never a refused field after an error page", async () => {
    aws.reset();
    const spaced = JSON.stringify(JSON.parse(secretWith(current, cas, "a")), null, 2);
    const shop = project(
      [sync("tls", "certificate", "combined"), sync("ca", "bundle", "bundle")].reverse(),
      {},
      { aws: aws.config },
    );
    aws.put("both", spaced);
    await shop.idles();
    for (const delivery of [secretWith(current, cas, "a"), secretWith(older, cas, "a"), ERROR_PAGE]) {
      aws.put("both", delivery);
      const before = aws.versions("both").length;
      await shop.sync();
      expect(aws.versions("both").slice(before)).toEqual([spaced]);
      expect(accepted()).toBe(spaced);
    }
    aws.reset();
  });

  test.each(["tls", "ca"])("leave nothing to the next pass once %s is restored", async (field) => {
    aws.reset();
    const syncs = [sync("tls", "certificate", "combined"), sync("ca", "bundle", "bundle")];
    const shop = project(syncs, {}, { aws: aws.config });
    const fields = JSON.parse(secretWith(current, cas, "a"));
    aws.put("both", JSON.stringify(fields));
    await shop.idles();
    aws.put("both", JSON.stringify({ ...fields, [field]: crlf(fields[field]) }));
    await shop.writes();

    const writes = [];
    aws.before = ({ write, operation }) => void (write && writes.push(operation));
    await shop.idles();
    expect(writes).toEqual([]);
    aws.reset();
  });

  test("each guard their own, and Terraform's mark waits for both", async () => {
    const shop = project(
      [sync("tls", "certificate", "combined"), sync("ca", "bundle", "bundle")],
      {},
      { aws: aws.config },
    );
    aws.put("both", secretWith(current, cas, "a"));
    await shop.idles();
    expect(accepted()).toBe(secretWith(current, cas, "a"));

    aws.put("both", secretWith(renewal, cas.slice(0, 1), "b"));
    await shop.writes("--only", "tls");
    expect(accepted()).toBe(secretWith(current, cas, "a"));
    expect((await shop.sync()).events("refused")).toMatchObject([{ sync: "ca", code: "would_shrink" }]);
    expect(aws.current("both")).toBe(secretWith(renewal, cas, "b"));
    expect(accepted()).toBe(aws.current("both"));
  });
});

test("a note is stored as it always will be, and fits every store", () => {
  const ids = [..."01234567"].map((digit) => digit.repeat(12));
  const note = {
    accepted: ids[0],
    earlier: ids.slice(1),
    delivery: "early",
    forced: { id: "abcdefabcdef", isRollback: true },
    refusedNext: "f".repeat(40),
  };
  const text = `1-de-babcdefabcdef-a${ids.join("")}-r${"f".repeat(40)}`;
  expect(formatNote(note)).toBe(text);
  expect(parseNote(text)).toEqual(note);
  expect(text.length).toBeLessThanOrEqual(160);
  expect(parseNote(`1-de-babcdefabcdef-w89abcdef7-a${ids.join("")}`)).toEqual({ ...note, refusedNext: undefined });
  expect(() => parseNote("2-a")).toThrow("a later release");
});

test.each(["aws", "gcp", "azure"])(
  "on %s an undo brings back the newest of the fields that a job replaced",
  async (type) => {
    const secret = "cloud:settings";
    const to = [{ secret, fields: { pem: "combined" }, allowRaces: true }];
    const shop = project({ from: `${secret}#pem`, to }, {}, { cloud: servers[type].config });
    const put = (value) => servers[type].put("settings", typeof value === "string" ? value : JSON.stringify(value));
    put({ pem: combined(current), db: "one" });
    await shop.sync();
    for (const [db, delivery] of [
      ["two", ERROR_PAGE],
      ["three", { pem: combined(older) }],
    ]) {
      put({ pem: combined(current), db, token: db });
      put(delivery);
      expect((await shop.sync()).status).toBe(1);
      expect(JSON.parse(servers[type].current("settings"))).toEqual({ pem: combined(current), db, token: db });
    }
  },
);
