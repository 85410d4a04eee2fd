import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { crlf, DAY, jsonFormat, pems, TODAY } from "../support/pki.ts";
import { combined, inProcess, issuing, project, root, site } from "../support/project.ts";

const [current, renewal] = [site(100), site(1)];
const serving = (leaf, sync = {}) => project(sync, { "store/shop": jsonFormat(leaf, issuing) });
const dated = (day) => new Date(TODAY + day * DAY).toISOString().replace(".000", "");
afterEach(() => vi.unstubAllEnvs());

test("a write and its pass carry the contract's fields", async () => {
  const { events } = await serving(current)
    .drop(crlf(pems(root, issuing, renewal) + renewal.keyPem))
    .sync();
  const always = { level: "info", time: expect.stringMatching(/^\d{4}-.*Z$/), trigger: "cli" };
  expect(events()).toMatchObject([
    {
      ...always,
      event: "written",
      msg: expect.stringMatching(/^store:shop rotated.*CRLF line ends, root dropped, reordered/),
      sync: "shop",
      secret: "store:shop",
      version: "2",
      previousVersion: "1",
      reason: "rotated",
      forced: false,
      findings: ["crlf", "root_dropped", "reordered"],
      subject: "CN=www.example.test",
      sha256: renewal.sha256,
      notAfter: dated(364),
    },
    { ...always, event: "pass", ms: expect.any(Number), written: 1, unchanged: 0, refused: 0, failed: 0 },
  ]);
});

test("LOG_LEVEL shows `unchanged`, or only errors", async () => {
  const shop = serving(current).drop(combined(current));
  vi.stubEnv("LOG_LEVEL", "debug");
  expect((await shop.sync()).events("unchanged")).toMatchObject([
    { level: "debug", sync: "shop", secret: "store:shop", version: "1" },
  ]);
  vi.stubEnv("LOG_LEVEL", "error");
  expect((await shop.sync()).stdout).toBe("");
});

test("one cause is one line, however many destinations it holds back", async () => {
  const shop = project({ to: [{ secret: "store:a" }, { secret: "store:b" }] }).drop({
    "cut.pem": current.pem.slice(0, 99),
  });
  expect((await shop.sync()).events()).toMatchObject([
    {
      level: "error",
      event: "refused",
      sync: "shop",
      code: "malformed",
      msg: expect.stringContaining("drops:shop/cut.pem"),
    },
    { event: "pass", refused: 2 },
  ]);
});

test.each([
  [[-330, 29], true],
  [[-330, 32], false],
  [[-65, 25], true],
  [[-61, 29], false],
])("a stored leaf of days %j is expiring, with a good source or none: %s", async (days, warns) => {
  const leaf = site(0, { days });
  const expected = warns
    ? [{ level: "warn", code: "expiring", notAfter: dated(days[1]), daysLeft: expect.any(Number) }]
    : [];
  const shop = serving(leaf);
  expect((await shop.sync()).events("warning")).toMatchObject(expected);
  expect((await shop.drop(combined(leaf)).sync()).events("warning")).toMatchObject(expected);
  expect((await shop.drop(combined(renewal)).sync()).events("warning")).toEqual([]);
});

test.each([false, true])("hostile names stay text, and no key is shown (terminal: %s)", async (isTTY) => {
  const hostile = "x\n\x1b[2J\u009b\u202e%s";
  const leaf = site(1, { subject: hostile, names: ["www.example.test"] });
  const shop = project(
    { name: "{name}", from: "drops:{name}", to: [{ secret: "store:{name}" }] },
    { [`drops/a${hostile}/site`]: combined(leaf), [`drops/b/${hostile}`]: leaf.keyPem.slice(0, -40) },
  );
  const { hasColors, isTTY: wasTTY } = process.stdout;
  Object.assign(process.stdout, { isTTY, hasColors: () => false });
  onTestFinished(() => void Object.assign(process.stdout, { isTTY: wasTTY, hasColors }));
  const pass = await shop.sync();
  const others = [
    await shop.run("status"),
    await shop.run("status", "--json"),
    await shop.sync("--only", hostile),
    await inProcess("normalize", shop.path("drops/b")),
  ];
  expect(pass.stdout.split("\n")).toHaveLength(4);
  for (const { stdout, stderr } of [pass, ...others]) {
    // The progress line of a slow pass is the terminal's own.
    const text = (stdout + stderr).replaceAll("\r\x1b[K", "");
    expect(text).toContain("[2J");
    expect(text).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
    expect(text).not.toContain(leaf.keyPem.split("\n")[2].slice(0, 16));
  }
});

test("--help shows examples, --version the version, and anything else is wrong usage", async () => {
  for (const command of ["sync", "status", "rollback", "validate", "normalize"]) {
    expect(await inProcess(command, "--help")).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(`  certcanon ${command} `),
    });
  }
  expect((await inProcess("--version")).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
  expect(await inProcess("sinc")).toMatchObject({ status: 2, stderr: expect.stringContaining("sync") });
  expect((await inProcess("sync")).status).toBe(2);
});
