import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { authority, bundleFormat, crlf, jsonFormat, pems, request } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const [current, renewal] = [site(100), site(1)];
const inPlace = (stored, format, sync = {}) =>
  project({ from: "store:shop", to: [{ secret: "store:shop", format }], ...sync }, { "store/shop": stored });
const bundle = (stored, sync = {}) => inPlace(stored, "bundle", { kind: "bundle", ...sync });

test("a bundle is repaired once after each append or removal", async () => {
  const shop = bundle(`${issuing.pem}\n${root.pem.trimEnd()}`);
  expect(await shop.writes()).toMatchObject([{ reason: "reformatted", version: "2" }]);
  await shop.idles();
  const added = authority("Added");
  await shop.put({ "store/shop": `${shop.read()}\n${crlf(added.pem)}` }).writes();
  expect(shop.read()).toBe(bundleFormat(root, issuing, added));
  await shop.put({ "store/shop": pems(added, root).trimEnd() }).writes();
  expect(shop.read()).toBe(bundleFormat(root, added));
});

test("a damaged bundle is not cut down to what is whole", () =>
  bundle(pems(root, issuing).slice(0, -80)).refuses("malformed"));

test("a PKCS#7 block is unpacked, but a document around PEM is not discarded", async () => {
  expect(await bundle(readFileSync("test/fixtures/forms/other/chain-with-crl.p7b")).writes()).toHaveLength(1);
  await bundle(`password: hunter2\nca: |\n${root.pem.replace(/^/gm, "  ")}`).refuses("would_lose_material");
  await bundle(JSON.stringify({ ca: root.pem })).refuses("would_lose_material");
});

test("a request's key is not discarded", async () => {
  const csr = request("node1.example.test", current.key);
  await inPlace(csr.pem + current.keyPem, "csr", { kind: "csr" }).refuses("would_lose_key");
});

describe("would_lose_material", () => {
  const api = site(200, { subject: "api.example.test" });

  test.each([
    ["a leaf that is not valid yet", combined(current) + combined(site(-5)), {}],
    ["a newer leaf whose key is still to come", combined(current) + renewal.pem, {}],
    ["another site", combined(current) + combined(api), { select: "www.example.test" }],
    ["an older leaf with more names", combined(current) + site(200, { names: ["www.example.test", "a.test"] }).pem, {}],
  ])("keeps %s", async (_, stored, sync) => {
    await inPlace(stored, "combined", sync).refuses("would_lose_material");
    const allowed = inPlace(stored, "combined", { ...sync, allow: ["would_lose_material"] });
    await allowed.writes();
    expect(allowed.read()).toBe(combined(current));
  });

  test("keeps the key of a leaf that lies in another source", async () => {
    const early = site(-5);
    const shop = inPlace(current.keyPem + early.keyPem, "private_key", { from: ["drops:shop", "store:shop"] });
    await shop.drop(pems(current, early, issuing)).refuses("would_lose_material");
  });

  test("lets a renewal replace its predecessor, and drops another site once it has expired", async () => {
    const lapsed = site(400, { subject: "api.example.test" });
    const shop = inPlace(combined(current) + combined(renewal) + combined(lapsed), "combined");
    await shop.writes();
    expect(shop.read()).toBe(combined(renewal));
  });
});

describe("fields", () => {
  const others =
    '"n":1.0,"big":12345678901234567890,"text":"caf\\u00e9 \\/","nested":{"crt": [1, {"a":"},"}]},"no":null';
  const shared = (stored, fields = { crt: "fullchain", key: "private_key" }) =>
    project({ to: [{ secret: "store:shop", fields }] }, { "store/shop": stored }).drop(combined(renewal));
  const ours = JSON.stringify({ crt: pems(renewal, issuing), key: renewal.keyPem }).slice(1, -1);

  test("are written in one version, and the other values stay exactly", async () => {
    const shop = shared(`{${others}}`);
    expect(await shop.writes()).toMatchObject([{ reason: "created" }]);
    expect(shop.read()).toBe(`{${others},${ours}}`);
    await shop.put({ "store/shop": `{\n  ${ours},\n  "n": 2\n}\n` }).idles();
  });

  test("may start as null", async () => {
    const shop = shared('{"crt":null,"key":""}');
    await shop.writes();
    expect(shop.read()).toBe(`{${ours}}`);
  });

  test("are guarded like whole values", async () => {
    await shared(JSON.stringify({ crt: site(0).pem })).refuses("older_than_stored");
    expect(await shared('{"key":"hunter2"}').refuses("foreign_content")).toContain("store:shop#key");
  });

  test("need a JSON object that can be written back as it was", async () => {
    await shared("[1]").refuses("foreign_content");
    await shared(combined(current)).refuses("foreign_content");
    await shared(Buffer.from('{"owner":"Société"}', "latin1")).refuses("foreign_content");
  });

  test("of one secret are written by two syncs without loss", async () => {
    const ca = { name: "ca", kind: "bundle", from: "drops:ca", to: [{ secret: "store:shop#ca" }] };
    const shop = project([{ to: [{ secret: "store:shop#tls" }] }, ca], { "drops/ca": root.pem });
    await shop.drop(combined(renewal)).writes();
    expect(JSON.parse(shop.read())).toEqual({ tls: jsonFormat(renewal, issuing), ca: root.pem });
  });

  test("are repaired in place", async () => {
    const sync = { kind: "bundle", from: "store:shop#ca", to: [{ secret: "store:shop#ca" }] };
    const shop = project(sync, { "store/shop": JSON.stringify({ key: current.keyPem, ca: crlf(root.pem) }) });
    await shop.writes();
    expect(shop.read()).toBe(JSON.stringify({ key: current.keyPem, ca: root.pem }));
    const { events } = await shop.put({ "store/shop": '{"CA":""}' }).sync();
    expect(events("refused")).toMatchObject([
      { code: "no_material", msg: expect.stringContaining("Its keys are: CA") },
    ]);
    expect(JSON.parse(shop.read())).toEqual({ CA: "", ca: root.pem, key: current.keyPem });
  });
});
