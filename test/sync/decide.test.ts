import { readFileSync, rmSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { describe, expect, test } from "vitest";
import { armor, authority, crlf, jsonFormat, pems, request } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const [current, renewal] = [site(100), site(1)];
const earlier = site(200);
const reexport = (leaf) => crlf(`# exported\n${pems(root, issuing, leaf)}${leaf.traditionalKeyPem}`);

test("only a change of meaning makes a version", async () => {
  const shop = project();
  expect(await shop.drop(combined(current)).writes()).toMatchObject([{ reason: "created", version: "1" }]);
  await shop.drop(reexport(current)).idles();
  expect(await shop.drop(reexport(renewal)).writes()).toMatchObject([{ reason: "rotated", version: "2" }]);
  shop.configure({ to: [{ secret: "store:shop", keyEncoding: "traditional", includeRoot: true }] });
  expect(await shop.writes()).toMatchObject([{ reason: "reformatted", version: "3" }]);
  expect(shop.read()).toBe(jsonFormat({ ...renewal, keyPem: renewal.traditionalKeyPem }, issuing, root));
});

test("sources are pooled, less what `exclude` names at any depth", async () => {
  const shop = project({ from: ["drops:shop", "drops:keys/shop"], exclude: ["*.bak", "old"] });
  shop.drop({
    "site.crt": current.pem,
    "ca/chain.crt": issuing.pem,
    "ca/chain.bak": "-----BEG",
    "old/x": "-----BEGIN ",
  });
  await shop.put({ "drops/keys/shop": current.keyPem }).writes();
  expect(shop.read()).toBe(jsonFormat(current, issuing));
});

test("--dry-run and --check say what a real run then does", async () => {
  const shop = project().drop(reexport(current));
  const [dry, check] = [await shop.sync("--dry-run"), await shop.sync("--check")];
  expect([dry.status, check.status, shop.contents()]).toEqual([0, 1, {}]);
  const [{ secret, reason, findings, sha256 }] = await shop.writes();
  expect(dry.events("would_write")).toMatchObject([{ secret, reason, findings, sha256 }]);
  await shop.idles("--check");
  await shop.drop(combined(site(200))).refuses("older_than_stored", "--dry-run");
});

test("a paused sync warns and writes nothing, even with --force", async () => {
  const shop = project({ paused: true }).drop(combined(current));
  await shop.idles("--only", "shop", "--force");
  expect((await shop.sync()).events("warning")).toMatchObject([{ sync: "shop", code: "paused" }]);
});

describe("a request", () => {
  const first = request("node1.example.test");
  const again = request("node1.example.test", first.key);
  const holding = (stored) => project({ kind: "csr" }, { "store/shop": stored });

  test("that is signed again stays as it is stored", async () => {
    expect(again.pem).not.toBe(first.pem);
    await holding(first.pem).drop(again.pem).idles();
  });

  test("is written when it is not canonical, or asks for something else", async () => {
    expect(await holding(crlf(first.pem)).drop(again.pem).writes()).toMatchObject([{ reason: "reformatted" }]);
    for (const other of [request("node2.example.test", first.key), request("node1.example.test")]) {
      expect(await holding(first.pem).drop(other.pem).writes()).toMatchObject([{ reason: "rotated" }]);
    }
  });

  test("with a broken signature is replaced", async () => {
    const broken = Buffer.from(first.der);
    broken[broken.length - 1] ^= 1;
    const shop = holding(armor("CERTIFICATE REQUEST", broken));
    await shop.drop(again.pem).writes();
    expect(shop.read()).toBe(again.pem);
  });
});

describe("adopt", () => {
  const adopting = (stored, format, options = {}) =>
    project({ to: [{ secret: "store:shop", format, adopt: true, ...options }] }, { "store/shop": stored }).drop(
      reexport(current),
    );

  test.each([
    ["combined", crlf(pems(current, issuing, root) + current.traditionalKeyPem)],
    ["fullchain", `${current.pem}\n${issuing.pem.trimEnd()}`],
    ["certificate", armor("CERTIFICATE", current.der, 76)],
    ["private_key", current.traditionalKeyPem],
    [
      "json",
      JSON.stringify({ private_key: current.keyPem, chain: crlf(issuing.pem), certificate: current.pem }, null, 2),
    ],
  ])("keeps a %s of the same identity until it is renewed", async (format, stored) => {
    const shop = adopting(stored, format);
    await shop.idles();
    expect(await shop.drop(combined(renewal)).writes()).toMatchObject([{ reason: "rotated" }]);
  });

  test.each([
    ["the leaf is not first", pems(issuing, current), "fullchain", {}],
    ["the chain is missing", current.pem, "fullchain", {}],
    ["the root is wanted", pems(current, issuing), "fullchain", { includeRoot: true }],
    ["the key is another", pems(current, issuing) + renewal.keyPem, "combined", {}],
    ["another key comes first", earlier.keyPem + combined(current) + earlier.pem, "combined", {}],
    ["it is damaged", `${pems(current, issuing)}-----BEGIN CERTIFICATE-----\nMII`, "fullchain", {}],
  ])("writes when %s", async (_, stored, format, options) => {
    const shop = adopting(stored, format, options);
    await shop.writes();
    await shop.configure({ to: [{ secret: "store:shop", format, ...options }] }).idles();
  });

  test("keeps a bundle in any order", () =>
    project(
      { kind: "bundle", to: [{ secret: "store:shop", adopt: true }] },
      { "store/shop": crlf(pems(issuing, root, root)) },
    )
      .drop(pems(root, issuing))
      .idles());
});

describe("partial formats", () => {
  const parts = ["certificate", "chain", "private_key"].map((format) => ({ secret: `store:${format}`, format }));

  test("are held back together, while a whole value goes ahead", async () => {
    const shop = project({ to: [...parts, { secret: "store:shop" }] });
    await shop.drop(combined(current)).writes();
    const { events } = await shop.put({ "store/private_key": "hunter2" }).drop(combined(renewal)).sync();
    expect(events("written")).toMatchObject([{ secret: "store:shop" }]);
    expect(events("refused").map(({ secret }) => secret)).toEqual(["store:certificate", "store:private_key"]);
    expect(shop.read("store/certificate")).toBe(current.pem);
  });

  test("wait for one that cannot be read", () =>
    project({ to: parts }, { "store/private_key/file": "" }).drop(combined(current)).refuses("store_error"));

  test("are finished by the next pass after a run that died halfway", async () => {
    const shop = project({ to: parts });
    await shop.drop(combined(current)).writes();
    shop.put({ "store/certificate": renewal.pem }).drop(combined(renewal));
    expect(await shop.writes()).toMatchObject([{ secret: "store:private_key" }]);
  });

  test("start with the chain, since a shorter one could not follow its leaf", async () => {
    const cross = authority("Example Root", authority("Old Root"), { key: root.key });
    const shop = project({ to: parts });
    await shop.drop(combined(current) + cross.pem).writes();
    const written = await shop.drop(combined(renewal)).writes();
    expect(written.map(({ secret }) => secret)).toEqual(["store:chain", "store:certificate", "store:private_key"]);
  });

  test("keep a stored chain when a leaf comes alone", async () => {
    const shop = project({ to: parts });
    await shop.drop(combined(current)).writes();
    await shop.drop(renewal.pem + renewal.keyPem).refuses("chain_incomplete");
  });
});

describe("a PFX", () => {
  const to = (options = {}) => [{ secret: "store:shop", format: "pfx", password: "drops:password", ...options }];
  const open = (shop, passphrase) => () =>
    createSecureContext({ pfx: readFileSync(shop.path("store/shop")), passphrase });

  async function written() {
    const shop = project({ to: to() }, { "drops/password": "first\n" });
    await shop.drop(combined(current)).writes();
    return shop;
  }

  test("opens with its password, less the final newline, and is guarded through it", async () => {
    const shop = await written();
    expect(open(shop, "first")).not.toThrow();
    expect(open(shop, "")).toThrow();
    await shop.drop(reexport(current)).idles();
    await shop.drop(combined(site(200))).refuses("older_than_stored");
    expect(await shop.drop(combined(renewal)).writes()).toMatchObject([{ reason: "rotated" }]);
  });

  test("takes a new password once the old one is among `passwords`, even under adopt", async () => {
    const shop = (await written()).put({ "drops/password": "second", "drops/old": "first" });
    await shop.refuses("foreign_content");
    shop.configure({ to: to({ adopt: true }), passwords: "drops:old" });
    expect(await shop.writes()).toMatchObject([{ reason: "reformatted" }]);
    expect(open(shop, "second")).not.toThrow();
  });

  test("with another cipher is kept only under adopt", async () => {
    const shop = await written();
    await shop.configure({ to: to({ encryption: "aes256", adopt: true }) }).idles();
    await shop.configure({ to: to({ encryption: "aes256" }) }).writes();
  });

  test("is not written without its password", async () => {
    const shop = await written();
    rmSync(shop.path("drops/password"));
    await shop.drop(combined(renewal)).refuses("bad_password");
  });
});
