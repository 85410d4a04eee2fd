import { hash, X509Certificate } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { issuerSite } from "../support/fakes/issuer-site.ts";
import { tlsSite } from "../support/fakes/tls-site.ts";
import { authority, DAY, issue, jsonFormat, pems, revocationList, TODAY } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const [current, renewal] = [site(100), site(1)];
const syncOf = (name, options = {}) => ({ name, from: `drops:${name}`, to: [{ secret: `store:${name}` }], ...options });

function fleet(...names) {
  const stored = names.filter((name) => name !== "new").map((name) => [`store/${name}`, jsonFormat(current, issuing)]);
  const drops = { "drops/same": combined(current), "drops/due": combined(renewal), "drops/new": combined(renewal) };
  return project(
    names.map((name) => syncOf(name, { paused: name === "paused" })),
    { ...drops, ...Object.fromEntries(stored) },
  );
}

test("--json describes what is stored, and writes nothing", async () => {
  const all = fleet("same", "due", "new", "paused");
  const before = all.contents();
  const { status, stdout } = await all.run("status", "--json");
  const held = {
    version: "1",
    subject: "CN=www.example.test",
    sha256: current.sha256,
    daysLeft: expect.closeTo(264, -1),
  };
  expect(JSON.parse(stdout).destinations).toMatchObject([
    { sync: "same", secret: "store:same", inSync: true, outcome: "unchanged", ...held },
    { sync: "due", inSync: false, outcome: "would_write", reason: "rotated", ...held },
    { sync: "new", inSync: false, reason: "created", version: null, subject: null, daysLeft: null },
    { sync: "paused", inSync: false, outcome: "paused", ...held },
  ]);
  expect([status, all.contents()]).toEqual([0, before]);
});

/** A sync that is in order, with this leaf. */
const storing = (leaf, sync = {}) => project(sync, { "store/shop": jsonFormat(leaf, issuing) }).drop(combined(leaf));

async function reportOf(shop, ...flags) {
  const { status, stdout } = await shop.run("status", "--json", ...flags);
  return { status, ...JSON.parse(stdout) };
}

function setTime(day) {
  vi.useFakeTimers({ toFake: ["Date"], now: TODAY + day * DAY });
  onTestFinished(() => void vi.useRealTimers());
}

test("a summary and the problems come before the table", async () => {
  setTime(0.5);
  const { status, stdout } = await fleet("same", "due", "lost", "paused").run("status");
  expect(stdout.split("\n")).toEqual([
    "1 error and 1 warning in 4 syncs with 4 destinations. The next pass writes 1.",
    "",
    expect.stringMatching(/^error {4}lost: source_missing: drops:lost does not exist. Deliver it/),
    expect.stringMatching(/^warning {2}paused: paused: .* to resume/),
    "",
    "SYNC    SECRET        VERSION  SUBJECT              TIME LEFT  STATE",
    "same    store:same    1        CN=www.example.test  264 days   in sync",
    "due     store:due     1        CN=www.example.test  264 days   to be rotated",
    "lost    store:lost    1        CN=www.example.test  264 days   refused: source_missing",
    "paused  store:paused  1        CN=www.example.test  264 days   paused",
    "",
  ]);
  expect(status).toBe(1);
});

test("among 50 syncs every kind of fault is on the first screen, worst first", async () => {
  const aws = await fakeAws();
  onTestFinished(aws.stop);
  aws.deny("GetSecretValue");
  aws.deny("BatchGetSecretValue");
  const { address } = await tlsSite([site(200), issuing]);
  const ca = await issuerSite();
  const revoked = site(10, { crlUrl: ca.url("/1.crl") });
  ca.replies["/1.crl"] = revocationList(issuing, [revoked]).der;
  const files = {
    "drops/reload": combined(current),
    "store/sites/gone": jsonFormat(current, issuing),
    "drops/sites/a/site.pem": combined(current),
  };
  function sound(name, options = {}, leaf = current) {
    Object.assign(files, { [`drops/${name}`]: combined(leaf), [`store/${name}`]: jsonFormat(leaf, issuing) });
    return syncOf(name, options);
  }
  const syncs = [
    ...Array.from({ length: 22 }, (_, number) => sound(`fine${number}`)),
    ...Array.from({ length: 20 }, (_, number) => sound(`cloud${number}`, { to: [{ secret: `aws:tls/c${number}` }] })),
    syncOf("reload"),
    sound("revoked", { checkRevocation: "127.0.0.1" }, revoked),
    sound("paused", { paused: true }),
    sound("soon", {}, site(360)),
    sound("refused"),
    sound("stale", { serves: [{ address, graceMinutes: 0 }] }),
    sound("ended", {}, site(400)),
    { name: "site-{name}", from: "drops:sites/{name}", to: [{ secret: "store:sites/{name}" }] },
  ];
  const all = project(syncs, { ...files, "drops/refused": combined(site(300)) }, { aws: aws.config });
  await all.configure(syncs, { notify: [{ type: "command", run: ["false"] }] }).sync("--only", "reload");
  const { status, stdout } = await all.run("status");
  expect(stdout.split("\n").map((line) => line.match(/^\w+ +[\w-]+: \w+|^.*/)[0])).toEqual([
    "26 errors and 3 warnings in 50 syncs with 50 destinations. The next pass writes 1.",
    "",
    "error    ended: expired",
    "error    revoked: revoked",
    "error    cloud0: store_error",
    "         19 more like it, in cloud1, cloud2, cloud3, cloud4, cloud5 and 14 more. Add --all to list them.",
    "error    revoked: revoked",
    "error    refused: older_than_stored",
    "error    stale: not_served",
    "error    reload: delivery_owed",
    "warning  soon: expiring",
    "warning  paused: paused",
    "warning  site-gone: orphaned",
    "",
    "Add --all to list all 50 destinations.",
    "",
  ]);
  expect(status).toBe(1);
  expect(stdout).toMatch(/^error +revoked: revoked: store:revoked must be renewed/m);
  const whole = (await all.run("status", "--all")).stdout;
  expect(whole.match(/^error +cloud/gm)).toHaveLength(20);
  expect(whole.match(/ in sync$/gm)).toHaveLength(22);
});

test.each([
  [[-4, 2], undefined, 0.1, undefined],
  [[-4, 2], undefined, 0.5, "expires in 36 hours"],
  [[-334, 31], undefined, 0, undefined],
  [[-336, 29], undefined, 0, "expires in 29 days"],
  [[-336, 29], "10d", 0, undefined],
  [[-300, 60], "60.5d", 0, "expires in 60 days"],
  [[-4, 2], "36h", 0.4, undefined],
  [[-4, 2], "36h", 1.99, "expires in less than an hour"],
  [[-49, 51], "50%", 0, undefined],
  [[-51, 49], "50%", 0, "expires in 49 days"],
])("a life of %j with warnBefore %s, on day %d: %s", async (days, warnBefore, day, text) => {
  setTime(day);
  const { status, problems } = await reportOf(storing(site(0, { days }), { warnBefore }));
  const warning = {
    code: "expiring",
    severity: "warning",
    secret: "store:shop",
    message: expect.stringContaining(text ?? ""),
  };
  expect([status, problems]).toMatchObject([0, text ? [warning] : []]);
});

test("an expired leaf or chain is an error, and so is a bundle with no valid CA", async () => {
  const lapsed = authority("Lapsed CA", root, { days: [-900, -2] });
  const leaf = issue("www.example.test", lapsed);
  const withChain = project({}, { "store/shop": jsonFormat(leaf, lapsed) }).drop(pems(leaf, lapsed) + leaf.keyPem);
  const bundle = (...cas) => project({ kind: "bundle" }, { "store/shop": pems(...cas) }).drop(pems(...cas));
  for (const shop of [storing(site(400), { warnBefore: "0d" }), withChain, bundle(lapsed)]) {
    expect(await reportOf(shop)).toMatchObject({ status: 1, problems: [{ code: "expired", severity: "error" }] });
  }
  expect(await reportOf(bundle(lapsed, root))).toMatchObject({ status: 0, problems: [{ code: "expiring" }] });
});

test("a stale endpoint is an error once its grace is over", async () => {
  const { address, present } = await tlsSite([current, issuing]);
  const shop = project({ serves: [{ address }] }).drop(combined(renewal));
  await shop.writes();
  expect(await reportOf(shop)).toMatchObject({ status: 0, problems: [{ code: "not_served_yet", address }] });
  setTime(2);
  expect(await reportOf(shop)).toMatchObject({
    status: 1,
    problems: [{ code: "not_served", severity: "error", address }],
  });
  present(renewal, issuing);
  expect(await reportOf(shop)).toMatchObject({ status: 0, problems: [] });
});

test("the inventory agrees with OpenSSL's reading", async () => {
  const shop = project().drop(combined(current));
  await shop.writes();
  const x509 = new X509Certificate(current.der);
  const [row] = (await reportOf(shop)).destinations;
  expect(row).toMatchObject({
    issuer: x509.issuer,
    serial: x509.serialNumber.toLowerCase(),
    names: ["www.example.test"],
    keyAlgorithm: "EC P-256",
    spkiSha256: hash("sha256", x509.publicKey.export({ type: "spki", format: "der" })),
  });
  expect(Date.parse(row.notBefore)).toBe(Date.parse(x509.validFrom));
  expect(Date.now() - Date.parse(row.writtenAt)).toBeLessThan(600_000);

  const [headings, cells] = (await shop.run("status", "--csv")).stdout.split("\n").map((line) => line.split(","));
  expect(cells).toEqual(headings.map((heading) => `${row[heading] ?? ""}`));
});

test("the inventory has every CA of a bundle", async () => {
  const brief = authority("Brief CA", undefined, { days: [-1, 400] });
  const shop = project({ kind: "bundle" }).drop(pems(root, brief));
  await shop.writes();
  const cas = [brief, root].map(({ sha256 }) => ({ sha256 }));
  expect((await reportOf(shop)).destinations).toMatchObject([{ sha256: brief.sha256, cas }]);
  const rows = (await shop.run("status", "--csv")).stdout.trimEnd().split("\n").slice(1);
  expect(rows).toEqual(cas.map(({ sha256 }) => expect.stringMatching(`^shop,store:shop,1,.*,${sha256},`)));
});

test.each([
  ["=1+1", "'=1+1"],
  ["@cmd", "'@cmd"],
  ["a;-2", `"a;'-2"`],
  ['a,"b"', '"a,""b"""'],
  ["12e34", "'12e34"],
  ["0123", "'0123"],
  ["3-4", "'3-4"],
  ["a\tb", "a\\u{9}b"],
])("the name %j is the CSV cell %s", async (name, cell) => {
  const pattern = { name: "{name}", from: "drops:{name}", to: [{ secret: "store:{name}" }] };
  const { stdout } = await project(pattern, { [`drops/${name}/site.pem`]: combined(current) }).run("status", "--csv");
  expect(stdout.split("\n")[1].slice(0, cell.length + 1)).toBe(`${cell},`);
});

test("a rotation shows which CA is kept, for which leaves, and then until when", async () => {
  const next = authority("Next Root");
  const bundle = { name: "ca", kind: "bundle", from: "drops:ca", to: [{ secret: "store:ca" }], overlapHours: 2 };
  const shop = project([bundle, {}], { "drops/ca": root.pem }).drop(combined(current));
  await shop.writes();
  await shop.put({ "drops/ca": next.pem }).writes();
  const kept = { sync: "ca", subject: "CN=Example Root", sha256: root.sha256 };
  expect(await reportOf(shop)).toMatchObject({
    status: 0,
    rotations: [{ ...kept, leaves: ["store:shop"], until: null }],
  });
  expect((await shop.run("status")).stdout).toMatch(/^rotation {2}ca: "CN=Example Root" .* is kept for store:shop, /m);

  const nextIssuing = authority("Next Issuing CA", next);
  const leaf = issue("www.example.test", nextIssuing);
  await shop.drop(pems(leaf, nextIssuing) + leaf.keyPem).writes();
  const [{ until }] = (await reportOf(shop)).rotations;
  expect((Date.parse(until) - Date.now()) / 3_600_000).toBeCloseTo(2, 1);
  expect((await shop.run("status")).stdout).toContain(`is kept until ${until}.`);
});

test("a leaf waits in status, as in a pass, while the reload of its bundle fails", async () => {
  const next = authority("Next Root");
  const nextIssuing = authority("Next Issuing CA", next);
  const leaf = issue("www.example.test", nextIssuing);
  const syncs = [{ name: "ca", kind: "bundle", from: "drops:ca", to: [{ secret: "store:ca" }] }, {}];
  const shop = project(syncs, { "drops/ca": root.pem }).drop(combined(current));
  await shop.writes();
  shop.configure(syncs, { notify: [{ type: "command", run: ["false"] }] }).put({ "drops/ca": pems(root, next) });
  const refused = [{ sync: "shop", code: "not_yet_trusted" }];
  expect((await shop.drop(pems(leaf, nextIssuing) + leaf.keyPem).sync()).events("refused")).toMatchObject(refused);
  expect((await shop.sync("--dry-run")).events("refused")).toMatchObject(refused);
  expect((await reportOf(shop)).problems).toMatchObject([...refused, { sync: "ca", code: "delivery_owed" }]);
});
