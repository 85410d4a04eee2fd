import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { afterAll, afterEach, beforeEach, expect, test, vi } from "vitest";
import { httpFailure, networkFailure } from "../../src/stores/transport/failure.ts";
import { send } from "../../src/stores/transport/http.ts";
import { proxyFor } from "../../src/stores/transport/proxy.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { listen } from "../support/fakes/control.ts";
import { fakeProxy, portIn } from "../support/fakes/proxy.ts";
import { authority, issue } from "../support/pki.ts";
import { storeTools } from "./contract.ts";

const ca = authority("Private CA");
const identity = issue("server", ca, { names: ["secure.test", "localhost"] });
const client = issue("client", ca);
const asClient = { ca: ca.pem, cert: client.pem, key: client.keyPem };

const echo = ({ url, headers }, body) => ({ body: { url, host: headers.host, sent: `${body}` } });
const plain = await listen(createServer(), echo);
const secure = await listen(
  createTlsServer({ ca: ca.pem, cert: identity.pem, key: identity.keyPem, requestCert: true }),
  echo,
);
const azure = await fakeAzure();
const proxy = await fakeProxy({
  "plain.test": plain,
  "secure.test": secure,
  "other.test": secure,
  "127.0.0.1": secure,
  localhost: { port: portIn(azure.config.url) },
});
afterAll(() => Promise.all([plain, secure, azure, proxy].map((server) => server.stop())));
const connect = storeTools(() => azure);

beforeEach(() => {
  Object.assign(proxy, { seen: [], password: undefined, isHung: false });
  for (const name of ["http_proxy", "https_proxy", "no_proxy"]) {
    vi.stubEnv(name, undefined).stubEnv(name.toUpperCase(), name === "no_proxy" ? undefined : proxy.url);
  }
});
afterEach(vi.unstubAllEnvs);

let ports = 1000;
/** With a port of its own, a request cannot reuse an earlier test's tunnel. */
const freshUrl = (host = "secure.test") => `https://${host}:${++ports}/`;
const failureOf = (sending) => sending.catch((error) => networkFailure("the read", error));

test.each([
  ["*", "https://vault.example.test", false],
  ["example.test", "https://vault.example.test", false],
  [".example.test", "https://example.test", false],
  [" a.test , *.Example.test ", "https://vault.example.test", false],
  ["example.test", "https://badexample.test", true],
  ["example.test:8200", "https://example.test:8200", false],
  ["example.test:8200", "https://example.test", true],
  ["10.96.0.0/12", "https://10.100.0.1", false],
  ["10.96.0.0/12", "https://10.112.0.1", true],
  ["10.0.0.1:443", "https://10.0.0.1", false],
  ["fd00::/8", "https://[fd00::1]", false],
  ["[fd00::1]:443", "https://[fd00::1]", false],
  [",10.0.0.0/99,0.1,", "https://10.0.0.1", true],
])("with NO_PROXY=%j, whether %s is proxied is %s", (exemptions, url, isProxied) => {
  vi.stubEnv("NO_PROXY", exemptions);
  expect(proxyFor(url) !== undefined).toBe(isProxied);
});

test("lower case wins, the scheme may be left out, and loopback is never sent to another machine", () => {
  vi.stubEnv("https_proxy", "proxy.test:3128");
  expect(proxyFor("https://vault.test").href).toBe("http://proxy.test:3128/");
  expect(proxyFor("https://127.0.0.1:8200")).toBeUndefined();
});

test("plain HTTP is forwarded, with the proxy's password", async () => {
  proxy.password = "p@ss";
  vi.stubEnv("HTTP_PROXY", proxy.url.replace("//", "//user:p%40ss@"));
  const reply = await send("http://plain.test/a?b", { method: "POST" }, "{}");
  expect(JSON.parse(reply.text)).toEqual({ url: "/a?b", host: "plain.test", sent: "{}" });
});

test("a tunnel carries a private CA and a client certificate, and is used again", async () => {
  const url = freshUrl();
  for (let round = 0; round < 2; round++) expect((await send(url, asClient)).status).toBe(200);
  expect(proxy.seen).toEqual([new URL(url).host]);
});

test.each(["other.test", "127.0.0.1"])("a certificate that does not name %s is refused in a tunnel", async (host) => {
  await expect(send(freshUrl(host), asClient)).rejects.toMatchObject({ code: "ERR_TLS_CERT_ALTNAME_INVALID" });
});

test.each([
  ["refuses the host", proxy.url, "PROXY_HTTP_403"],
  ["is down", "http://127.0.0.1:9", "PROXY_ECONNREFUSED"],
  ["is no HTTP proxy", "socks5://user:hunter2@127.0.0.1:9", "PROXY_INVALID_URL"],
])("a proxy that %s is named, and nothing counts as sent", async (_, setting, code) => {
  vi.stubEnv("HTTPS_PROXY", setting);
  const failure = await failureOf(send(freshUrl("unknown.test"), {}));
  expect(failure).toMatchObject({ kind: "unreachable", message: expect.stringContaining(code) });
  expect(failure.message).not.toContain("hunter2");
});

test("a proxy for plain HTTP that is down is named, and nothing counts as sent", async () => {
  vi.stubEnv("HTTP_PROXY", "http://127.0.0.1:9");
  const failure = await failureOf(send(`http://plain.test:${++ports}/`, {}));
  expect(failure).toMatchObject({ kind: "unreachable", message: expect.stringMatching(/ECONNREFUSED.*HTTP_PROXY/) });
});

test("a proxy for plain HTTP that wants a password is named", async () => {
  proxy.password = "p@ss";
  const { status } = await send("http://plain.test/", {});
  expect(httpFailure("the read", status).message).toMatch(/407.*password in HTTP_PROXY/);
});

test("a gateway's error may be the proxy's only where one is set", () => {
  expect(httpFailure("the read", 502).message).toContain("HTTP_PROXY");
  vi.stubEnv("HTTP_PROXY", undefined);
  expect(httpFailure("the read", 502).message).not.toContain("HTTP_PROXY");
});

test("a request can be aborted while its proxy hangs", async () => {
  proxy.isHung = true;
  const deadline = new AbortController();
  const sending = send(freshUrl(), { signal: deadline.signal });
  await vi.waitUntil(() => proxy.seen.length > 0, 30_000);
  deadline.abort();
  await expect(sending).rejects.toMatchObject({ name: "AbortError" });
});

test("a reply is bounded", async () => {
  await expect(send("http://plain.test/", { maxBytes: 10 })).rejects.toMatchObject({ code: "REPLY_TOO_LARGE" });
});

test("Key Vault keeps its caFile behind a proxy, and passes it by with NO_PROXY", async () => {
  await (await connect()).save("a", "A");
  expect(proxy.seen).toContain(new URL(azure.config.url).host);
  proxy.seen = [];
  vi.stubEnv("NO_PROXY", "localhost");
  await (await connect()).save("a", "B");
  expect(proxy.seen).toEqual([]);
  expect(azure.versions("a")).toEqual(["A", "B"]);
});
