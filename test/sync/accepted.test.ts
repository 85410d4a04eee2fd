// A job writes a secret that is kept in place, on each store.
import { rmSync } from "node:fs";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { formatNote, parseNote } from "../../src/sync/in-place/note.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { fakeVault } from "../support/fakes/vault.ts";
import { authority, bundleFormat, crlf, DAY, pems } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const servers = {
  aws: await fakeAws(),
  gcp: await fakeGcp(),
  azure: await fakeAzure({ tls: false }),
  vault: await fakeVault(),
  kubernetes: await fakeKubernetes(),
};
for (const { env } of Object.values(servers)) Object.assign(process.env, env);
afterAll(() => Promise.all(Object.values(servers).map(({ stop }) => stop())));
afterEach(() => {
  vi.useRealTimers();
  for (const server of Object.values(servers)) server.heal();
});

const [older, current, renewal, early] = [site(200), site(100), site(1), site(-2)];
const original = crlf(combined(current));
const reexport = (leaf) => pems(leaf, issuing, root) + leaf.traditionalKeyPem;
const ERROR_PAGE = "<html><body>502 Bad Gateway</body></html>";
const skip = (ms) => vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms, shouldAdvanceTime: true });
let count = 0;

/** A secret in place with this value, after the pass that adopts it. `job(value)` writes it and runs a pass. */
async function adopted(type, value = original, { format = "combined", ...sync } = {}) {
  const server = servers[type];
  const name = `shop${count++}`;
  const field = type === "vault" || type === "kubernetes" ? "#value" : "";
  const secret = `${server ? "cloud" : "store"}:${name}${field}`;
  const to = [{ secret, format, adopt: true, allowRaces: true }];
  const shop = project({ from: secret, to, ...sync }, {}, server ? { cloud: server.config } : {});
  const put = (text) => (server ? server.put(name, text) : shop.put({ [`store/${name}`]: text }));
  async function pass(...flags) {
    const { status, events } = await shop.sync(...flags);
    const lines = events().filter(({ event }) => event !== "pass" && event !== "warning");
    return { status, lines, summary: lines.map(({ code, reason }) => code ?? reason) };
  }
  put(value);
  expect(await pass()).toMatchObject({ status: 0, lines: [] });
  return {
    ...shop,
    server,
    name,
    put,
    pass,
    value: () => (server ? server.current(name) : shop.read(`store/${name}`)),
    job: (text) => {
      put(text);
      return pass();
    },
  };
}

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

  test("a bundle gains and loses a CA, and an overwrite is undone", async () => {
    const cas = ["A", "B", "C", "D"].map((subject) => authority(subject));
    const shop = await adopted(type, pems(...cas.slice(0, 3)), { kind: "bundle", format: "bundle" });
    expect((await shop.job(`${shop.value()}\n${cas[3].pem}`)).lines).toMatchObject([{ changes: { added: ["CN=D"] } }]);
    expect((await shop.job(pems(...cas.slice(1)))).lines).toMatchObject([{ changes: { removed: ["CN=A"] } }]);
    expect((await shop.job(cas[1].pem)).summary).toEqual(["restored", "would_shrink"]);
    expect(shop.value()).toBe(bundleFormat(...cas.slice(1)));
  });
});

describe.each(["gcp", "azure"])("without compare-and-swap, on %s", (type) => {
  test.each([false, true])("a renewal that our repair hid is taken up (we die before the mark: %s)", async (dies) => {
    const shop = await adopted(type);
    const { server } = shop;
    shop.put(reexport(current));
    let hasRaced = false;
    server.before = ({ operation, write }) => {
      if (hasRaced) return dies && write ? "deny" : undefined;
      hasRaced = ["AddSecretVersion", "SetSecret"].includes(operation);
      if (hasRaced) shop.put(reexport(renewal));
    };
    const raced = await shop.pass();
    expect(hasRaced).toBe(true);
    server.heal();
    expect([...raced.summary, ...(await shop.pass()).summary].filter((one) => one === "rotated")).toHaveLength(1);
    expect(shop.value()).toBe(combined(renewal));
  });

  test("so is one that the very first repair hid, when we die before the mark", async () => {
    const server = servers[type];
    const name = `shop${count++}`;
    const to = [{ secret: `cloud:${name}`, format: "combined", allowRaces: true }];
    const shop = project({ from: `cloud:${name}`, to }, {}, { cloud: server.config });
    server.put(name, original);
    beforeNextValue(server, () => {
      server.put(name, reexport(renewal));
      server.before = ({ write }) => (write ? "deny" : undefined);
    });
    await shop.sync();
    expect(server.current(name)).toBe(combined(current));
    server.heal();
    await shop.sync();
    expect(server.current(name)).toBe(combined(renewal));
  });

  test("an undo that lands after another replica has accepted a newer bundle is itself undone", async () => {
    const cas = ["A", "B", "C", "D"].map((subject) => authority(subject));
    const shop = await adopted(type, bundleFormat(...cas.slice(0, 3)), { kind: "bundle", format: "bundle" });
    beforeNextValue(shop.server, () => shop.job(bundleFormat(...cas)));
    await shop.job(ERROR_PAGE);
    await shop.pass();
    expect(shop.value()).toBe(bundleFormat(...cas));
  });
});

/** Runs `action` once, while the next write of a value is on its way. */
function beforeNextValue(server, action) {
  server.before = async ({ operation, name }) => {
    const isValue = /^(PutSecretValue|AddSecretVersion|SetSecret|WriteSecret|update secrets)$/.test(operation);
    if (!isValue || name.includes("certcanon-accepted")) return;
    server.before = undefined;
    await action();
  };
}

describe.each(Object.keys(servers))("a race on %s", (type) => {
  test("an undo that is on its way does not replace what an operator forces", async () => {
    const shop = await adopted(type);
    let forced = {};
    beforeNextValue(shop.server, async () => {
      forced = await shop.pass("--only", "shop", "--force");
    });
    await shop.job(combined(older));
    expect(forced.status).toBe(0);
    await shop.pass();
    expect(shop.value()).toBe(combined(older));
  });

  test("an early renewal is kept, though it came while the one before it was being written", async () => {
    const shop = await adopted(type);
    beforeNextValue(shop.server, () => shop.put(combined(early)));
    await shop.job(reexport(renewal));
    skip(3 * DAY);
    await shop.pass();
    expect(shop.value()).toBe(combined(early));
  });
});

test("a forced delivery survives an undo that lands between the operator's note and mark", async () => {
  const shop = await adopted("gcp");
  shop.put(combined(older));
  let writes = 0;
  shop.server.before = async ({ write }) => {
    if (!write || ++writes !== 2) return;
    shop.put(original);
    await shop.pass();
  };
  expect((await shop.pass("--only", "shop", "--force")).status).toBe(0);
  expect(shop.value()).toBe(combined(older));
});

test("a stale read does not end a run whose write has not been marked", async () => {
  const { aws } = servers;
  const name = `shop${count++}`;
  const to = [{ secret: `cloud:${name}`, format: "combined" }];
  const shop = project({ from: `cloud:${name}`, to }, {}, { cloud: aws.config });
  const first = aws.put(name, original);
  const { labels } = aws.secrets.get(name);
  aws.after = () => {
    if (labels.AWSCURRENT === first) return;
    aws.after = undefined;
    // Another replica's mark comes first, so ours fails.
    labels.CERTCANON_ACCEPTED = first;
    aws.inject("stale", 3, ({ operation }) => operation === "GetSecretValue");
  };
  await shop.sync();
  expect(labels.CERTCANON_ACCEPTED).toBe(labels.AWSCURRENT);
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

describe.each(Object.keys(servers))("a run on %s that is cut off", (type) => {
  /** Runs a pass whose writes are denied from the `step`th on. False once it has fewer. */
  async function cutAt(shop, step, ...flags) {
    let writes = 0;
    shop.server.before = ({ write }) => (write && ++writes >= step ? "deny" : undefined);
    await shop.pass(...flags);
    shop.server.heal();
    return writes >= step;
  }

  test("at any write never has a forced version undone", async () => {
    for (let step = 1, isCut = true; isCut; step++) {
      const shop = await adopted(type);
      await shop.job(reexport(older));
      isCut = await cutAt(shop, step, "--only", "shop", "--force");
      const wasWritten = shop.value() === combined(older);
      expect((await shop.pass()).status, `step ${step}`).toBe(0);
      if (wasWritten || !isCut) expect(shop.value(), `step ${step}`).toBe(combined(older));
    }
  });

  test("at any write loses no renewal that it wrote, though the job then stores junk", async () => {
    for (let step = 1, isCut = true; isCut; step++) {
      const shop = await adopted(type);
      shop.put(reexport(renewal));
      isCut = await cutAt(shop, step);
      if (shop.value() !== combined(renewal)) continue;
      await shop.job(ERROR_PAGE);
      expect(shop.value(), `step ${step}`).toBe(combined(renewal));
    }
  });
});

test("a newer delivery ends the wait of an early one", async () => {
  const shop = await adopted("file");
  await shop.job(combined(early));
  await shop.job(combined(renewal));
  skip(3 * DAY);
  expect((await shop.pass()).lines).toEqual([]);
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
    writing: { digest: "89abcdef", base: "f".repeat(32) },
  };
  const text = `1-de-babcdefabcdef-w89abcdef${"f".repeat(32)}-a${ids.join("")}`;
  expect(formatNote(note)).toBe(text);
  expect(parseNote(text)).toEqual(note);
  expect(text.length).toBeLessThanOrEqual(160);
  expect(() => parseNote("2-a")).toThrow("a later release");
});
