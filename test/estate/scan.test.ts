import { truncateSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { main } from "../../src/cli/program.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { authority, crlf, issue, jsonFormat, pems, request } from "../support/pki.ts";
import { project } from "../support/project.ts";
import { folderOf, whole } from "./folder.ts";
import {
  current,
  encryptedKey,
  issuing,
  keptAs,
  leafFor,
  NO_CERTIFICATES,
  PASSWORD,
  pfxOf,
  root,
  SEEDED,
  takeOver,
  UNRELATED,
  UNSOUND,
} from "./messy.ts";

afterEach(() => vi.unstubAllEnvs());
const shop = leafFor("shop", 10);
const MESSY = Object.fromEntries(
  Object.entries({ ...SEEDED, ...UNSOUND, ...NO_CERTIFICATES }).map(([name, value]) => [name, keptAs.bytes(value)]),
);

describe("scan", () => {
  test("gives each secret's layout, and its JSON has the documented fields", async () => {
    const rows = await folderOf(MESSY).rows();
    expect(Object.fromEntries(Object.entries(rows).map(([name, { layout }]) => [name, layout]))).toEqual({
      base64: "tls.crt: fullchain (base64), tls.key: private_key (base64)",
      binary: "pfx",
      crlf: "combined",
      encrypted: "PEM",
      json: "crt: certificate, chain: chain, pk: private_key",
      mismatch: "combined",
      nested: "/tls/cert: fullchain, /tls/key: private_key",
      "plain-a": "combined",
      "plain-b": "combined",
      protected: "a PFX in base64",
      "split-cert": "fullchain",
      "split-key": "private_key",
      stale: "fullchain",
      trust: "bundle",
    });
    expect(rows["plain-a"]).toEqual({
      secret: "store:plain-a",
      kind: "certificate",
      layout: "combined",
      subject: "CN=plain-a.example.test",
      names: ["plain-a.example.test"],
      notAfter: expect.stringMatching(/^\d{4}-\d\d-\d\dT00:00:00Z$/),
      spkiSha256: expect.stringMatching(/^[0-9a-f]{64}$/),
      canonical: true,
      managedBy: null,
      problems: [],
      reasons: [],
    });
    expect(rows.crlf.canonical).toBe(false);
    expect(rows["split-key"].subject).toBe("CN=split.example.test");
    expect(rows.encrypted).toMatchObject({ subject: "CN=encrypted.example.test", problems: ["locked"] });
  });

  test("and init print no value, and nothing of a secret that is no certificate material", async () => {
    vi.stubEnv("PASSWORD", PASSWORD);
    const store = folderOf(MESSY);
    for (const command of [["scan"], ["scan", "--json"], ["init"]]) {
      const { stdout, stderr } = await store.run(...command, "--password-env", "PASSWORD");
      expect(stdout).toContain("store:protected");
      const hidden = [...Object.keys(NO_CERTIFICATES), UNRELATED, PASSWORD, "BEGIN", "MII", "MIG"];
      for (const text of hidden) expect(stdout + stderr).not.toContain(text);
    }
  });

  test("shows a person the worst first, a summary and the next command", async () => {
    const store = folderOf({ fine: whole(shop), soon: whole(leafFor("soon", 360)), old: whole(leafFor("old", 400)) });
    const { status, stdout } = await store.run("scan");
    expect(status).toBe(1);
    expect(stdout).toMatch(/^SECRET +PROBLEMS.*\nstore:old +expired .*\nstore:soon +expiring .*\nstore:fine +- /);
    expect(stdout).toContain("Of 3 secrets, 3 with certificate material and 0 kept by a sync.");
    expect(stdout).toMatch(/certcanon init -c \S+stores.yaml > certcanon.yaml\n$/);
    expect((await store.run("scan", "store:fi")).status).toBe(0);
  });

  const selfSigned = issue("shop.example.test", undefined, { days: [-1, 300] });
  const other = leafFor("shop", 1);
  test.each([
    ["a leaf without its issuer", ["chain_incomplete"], { a: shop.pem + shop.keyPem }],
    ["a leaf of a root that is stored elsewhere", [], { a: issue("a.example.test", root).pem, trust: root.pem }],
    ["a chain in a secret of its own", [], { a: shop.pem, "a-chain": issuing.pem }],
    ["a wrong key in the secret beside it", ["key_mismatch"], { a: pems(shop, issuing), "a.key": other.keyPem }],
    ["a renewal elsewhere", ["superseded"], { a: whole(shop), b: whole(other) }],
    ["a copy elsewhere", [], { a: whole(shop), b: whole(shop) }],
    ["a newer wildcard", [], { a: whole(shop), b: whole(leafFor("*", 1)) }],
    ["a newer self-signed stand-in", [], { a: whole(shop), b: selfSigned.pem }],
    [
      "a newer one of another key type",
      [],
      { a: whole(shop), b: whole(leafFor("shop", 1, { key: current.binary.key })) },
    ],
    ["a newer one that is not yet valid", [], { a: whole(shop), b: whole(leafFor("shop", -5)) }],
    ["a value that is cut short", ["unreadable"], { a: whole(shop).slice(0, 300) }],
    ["a PFX that is cut short", ["unreadable"], { a: pfxOf(current.binary).subarray(0, 900) }],
    ["two sites in one value", ["unreadable"], { a: whole(shop) + whole(leafFor("blog", 1)) }],
    ["one ended CA in a bundle", ["expiring"], { a: pems(root, authority("Old", undefined, { days: [-900, -1] })) }],
    ["a request", [], { a: request("shop.example.test").pem }],
  ])("finds in %s the problems %j", async (_what, problems, files) => {
    expect((await folderOf(files).rows()).a.problems).toEqual(problems);
  });

  test("pairs a key with its certificate whatever their names are", async () => {
    const rows = await folderOf({ "web/front": pems(shop, issuing), "vault/0417": shop.keyPem }).rows();
    expect(rows["vault/0417"]).toMatchObject({ subject: "CN=shop.example.test", problems: [] });
  });

  test("makes a row of a huge file, and goes on", async () => {
    const store = folderOf({ huge: "", fine: whole(shop) });
    truncateSync(store.path("store/huge"), 17 * 1024 * 1024);
    expect(await store.rows()).toMatchObject({ huge: { problems: ["unreadable"] }, fine: { problems: [] } });
  });

  test("names the sync that writes a secret, and opens it with that sync's password", async () => {
    const to = [{ secret: "store:{name}", format: "pfx", password: "drops:{name}.txt" }];
    const files = { "drops/shop.pem": whole(shop), "drops/shop.txt": PASSWORD };
    const managed = project({ name: "site-{name}", from: ["drops:{name}.pem"], to }, files);
    await managed.writes();
    const { status, stdout } = await managed.run("scan", "--json", "store");
    expect(JSON.parse(stdout).secrets).toMatchObject([{ managedBy: "site-shop", canonical: true, problems: [] }]);
    expect(status).toBe(0);
  });

  test("knows format json, and its spacing as not canonical", async () => {
    const ours = jsonFormat(shop, issuing);
    expect(await folderOf({ ours, spaced: JSON.stringify(JSON.parse(ours), null, 1) }).rows()).toMatchObject({
      ours: { layout: "json", canonical: true },
      spaced: { layout: "json", canonical: false },
    });
  });

  test.each([
    [["nowhere"], 'no store is named "nowhere"'],
    [["store:../"], "within the root"],
    [["--password-env", "NOT_EXPORTED"], "NOT_EXPORTED is not set"],
    [["--password-from", "store:missing"], "store:missing is not set"],
    [["--password-from", PASSWORD], "never the secret itself"],
  ])("refuses the arguments %j", async (args, message) => {
    const { status, stderr } = await folderOf({ shop: whole(shop) }).run("scan", ...args);
    expect(status).toBe(2);
    expect(stderr).toContain(message);
    expect(stderr).not.toContain(PASSWORD);
  });

  test("shows its progress on a terminal, and clears it", async () => {
    const aws = await fakeAws();
    onTestFinished(aws.stop);
    aws.put("shop", whole(shop));
    // Each call lasts longer than the time between two reports.
    aws.latencyMs = 300;
    const [stdout, stderr] = [new PassThrough().resume(), Object.assign(new PassThrough(), { isTTY: true })];
    const config = join(takeOver({ aws: aws.config }).folder, "stores.yaml");
    await main(["node", "certcanon", "scan", "-c", config], { stdin: new PassThrough(), stdout, stderr });
    const lines = `${stderr.read()}`.split("\r\u001b[K");
    expect(lines).toContain("Read 0 of 1 secrets…");
    expect(lines.at(-1)).toBe("");
  });
});

describe("inspect -c", () => {
  test("draws a stored secret, with its layout", async () => {
    const { status, stdout } = await folderOf(MESSY).run("inspect", "store:nested");
    expect(status).toBe(0);
    expect(stdout).toContain("Layout: /tls/cert: fullchain, /tls/key: private_key");
    expect(stdout).toContain("private key in store:nested#/tls/key");
    expect(stdout).not.toContain(UNRELATED);
  });

  test("pools several secrets, a field or a folder", async () => {
    const store = folderOf({
      "shop/a.crt": crlf(pems(shop, issuing)),
      "shop/a.key": shop.keyPem,
      nested: MESSY.nested,
    });
    const reportOn = async (...names) => JSON.parse((await store.run("inspect", "--json", ...names)).stdout);
    expect((await reportOn("store:shop")).keys).toHaveLength(1);
    expect((await reportOn("store:shop/a.crt", "store:shop/a.key")).secrets).toHaveLength(2);
    expect((await reportOn("store:nested#/tls/cert")).keys).toEqual([]);
  });

  test("opens a locked secret only with its password", async () => {
    const store = folderOf({ shop: pems(shop, issuing) + encryptedKey(shop), password: `${PASSWORD}\n` });
    expect(await store.run("inspect", "store:shop")).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^bad_password/),
    });
    expect((await store.run("inspect", "store:shop", "--password-from", "store:password")).status).toBe(0);
  });

  test("says of any other secret only that it holds nothing", async () => {
    const store = folderOf({ login: JSON.stringify({ password: UNRELATED, seed: UNRELATED.repeat(5) }) });
    expect(await store.run("inspect", "store:login")).toMatchObject({
      status: 1,
      stdout: "",
      stderr: "no_material: store:login contains no certificate, key or request.\n",
    });
  });
});
