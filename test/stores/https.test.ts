import { createServer } from "node:https";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test, vi } from "vitest";
import { storeOptions } from "../../src/stores/registry.ts";
import { scratch } from "../support/cli.ts";
import { listen } from "../support/fakes/control.ts";
import { fakeProxy } from "../support/fakes/proxy.ts";
import { authority, issue } from "../support/pki.ts";
import { project } from "../support/project.ts";
import { storeTools, textOf } from "./contract.ts";

const ca = authority("Site CA");
const { pem: cert, keyPem: key } = issue("localhost", ca, { names: ["localhost", "pki.example.test"] });
const page = (text, headers = {}, status = 200) => ({ status, headers, body: Buffer.from(text) });
let answer = (_request) => undefined;
let requests = [];
const { port, stop } = await listen(createServer({ cert, key }), (request) => {
  requests.push(request);
  return answer(request);
});
afterAll(stop);
afterAll(() => vi.unstubAllEnvs());
let config = {};
beforeEach(() => {
  requests = [];
  vi.unstubAllEnvs();
  config = { type: "https", url: `https://localhost:${port}/v1/`, caFile: join(scratch({ ca: ca.pem }), "ca") };
});
const connect = storeTools(() => ({ config }));

test("a name is a GET below the url, with the headers' current values", async () => {
  answer = () => page("bundle");
  const { store } = await connect({ headers: { "X-Vault-Token": "env:PKI_TOKEN" } });
  for (const token of ["first", "second"]) {
    vi.stubEnv("PKI_TOKEN", token);
    expect(textOf(await store.read("/pki/ca chain?format=pem"))).toBe("bundle");
    expect(requests.at(-1)).toMatchObject({
      url: "/v1/pki/ca%20chain?format=pem",
      headers: { "x-vault-token": token },
    });
  }
});

test.each(["..", "../sys", "a/../../sys", "%2e%2E/sys", "a/..%2f..%2fsys", "..\\sys", ".\t./sys", ".. "])(
  "%j cannot leave the url",
  async (name) => {
    await expect((await connect()).store.read(name)).rejects.toMatchObject({ code: "unstorable" });
    expect(requests).toEqual([]);
  },
);

const [EARLIER, NOW] = ["Mon, 01 Jan 2024 00:00:00 GMT", "Mon, 01 Jan 2024 00:00:01 GMT"];

test.each([
  [{ etag: '"1"' }, "first"],
  [{ "last-modified": EARLIER, date: NOW }, "first"],
  [{ "last-modified": NOW, date: NOW }, "second"],
  [{}, "second"],
])("after a reply with %j, a server that answers 304 to any condition gives the %s value", async (given, expected) => {
  const { store } = await connect();
  answer = () => page("first", given);
  await store.read("ca");
  answer = ({ headers }) =>
    headers["if-none-match"] || headers["if-modified-since"] ? page("", {}, 304) : page("second");
  expect(textOf(await store.read("ca"))).toBe(expected);
});

test("a redirect is followed within the host only, and not for ever", async () => {
  const { store } = await connect();
  const redirectTo = (location) => {
    answer = ({ url }) => (url === "/moved" ? page("bundle") : page("", { location }, 302));
    return store.read("ca");
  };
  expect(textOf(await redirectTo("/moved"))).toBe("bundle");
  await expect(redirectTo("/v1/ca")).rejects.toThrow("redirected over 5 times");
  for (const other of [`https://127.0.0.1:${port}`, `http://localhost:${port}`]) {
    await expect(redirectTo(`${other}/moved?SECRET`)).rejects.toThrow(`another host, ${other};`);
  }
});

test.each([
  [403, "check the path, and the token"],
  [503, "HTTP 503"],
  [206, "HTTP 206"],
  [304, "HTTP 304"],
])("HTTP %i is an error that does not quote the reply", async (status, message) => {
  answer = () => page("SECRET", {}, status);
  const error = await (await connect()).store.read("ca").catch((thrown) => thrown);
  expect(error.message).toContain(message);
  expect(error.message).not.toContain("SECRET");
});

test("a missing page is absent, and a huge, cut, stalled or untrusted one is an error", async () => {
  const { store } = await connect();
  answer = () => page("", {}, 404);
  expect(await store.read("ca")).toEqual({ state: "absent" });
  await expect((await connect({ caFile: undefined })).store.read("ca")).rejects.toThrow("no trusted TLS connection");
  answer = () => page(Buffer.alloc(17 * 1024 * 1024));
  await expect(store.read("ca")).rejects.toMatchObject({ code: "too_large" });
  answer = () => ({ stream: (response) => response.write("half", () => response.destroy()) });
  await expect(store.read("ca")).rejects.toThrow("no usable answer");
  answer = () => ({ stream: (response) => response.write("half") });
  await expect((await connect({ timeoutSeconds: 0.1 })).store.read("ca")).rejects.toThrow("no answer within 0.1 s");
});

test("HTTPS_PROXY is used", async ({ onTestFinished }) => {
  const proxy = await fakeProxy({ localhost: { port } });
  onTestFinished(proxy.stop);
  vi.stubEnv("https_proxy", proxy.url);
  answer = () => page("bundle");
  expect(textOf(await (await connect()).store.read("ca"))).toBe("bundle");
  expect(proxy.seen).toEqual([`localhost:${port}`]);
});

test.each([
  ["http://pki.example.test", "loopback only"],
  ["https://user:word@pki.example.test", "must not contain a password"],
  ["https://pki.example.test/?a=b", "must end with a path"],
])("the url %s is a config error", (url, message) => {
  expect(storeOptions.safeParse({ type: "https", url }).error.message).toContain(message);
});

test("a bundle is synced, and stays when an error page takes its place", async () => {
  const sync = { kind: "bundle", from: ["pki:roots.pem"], to: [{ secret: "store:roots" }] };
  const roots = project(sync, {}, { pki: config });
  answer = () => page(ca.pem);
  await roots.writes();
  answer = () => page("<html><body>Down for maintenance</body></html>");
  await roots.refuses("no_material");
  expect(roots.contents().roots).toBe(ca.pem);
});
