import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { SignJWT } from "jose";
import { expect, onTestFinished, test } from "vitest";
import { scratch } from "../support/cli.ts";
import { eventually, renewals, startDaemon } from "../support/daemon.ts";
import { listen } from "../support/fakes/control.ts";
import { fakeProxy } from "../support/fakes/proxy.ts";

const files = { "drops/shop/site.pem": renewals("shop.example.test", 1)[0].drop };

/** A connection that sends `text` and stays open. `reply` is what it has received. */
async function client({ url }, text = "") {
  const socket = connect(new URL(url).port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => socket.destroy());
  const state = { socket, reply: "" };
  socket.on("data", (chunk) => {
    state.reply += chunk;
  });
  await once(socket, "connect");
  socket.write(text);
  return state;
}

const unfinishedPost = (hook, headers = "") =>
  `POST /hooks/${hook} HTTP/1.1\r\nHost: x\r\n${headers}Content-Length: 1000000\r\n\r\n${" ".repeat(20_000)}`;

/** Those that were closed to make room, which unlike a time-out sends no reply. */
const dropped = (clients) => clients.filter(({ socket, reply }) => socket.destroyed && !reply);

test("a caller with no token is rejected without waiting for its body", async () => {
  const caller = await client(await startDaemon({}, { files }), unfinishedPost("job"));
  await eventually(() => expect(caller.socket.destroyed).toBe(true));
  expect(caller.reply).toMatch(/^HTTP\/1.1 401/);
});

test("only 16 large bodies wait for their signature check", async () => {
  const webhooks = { signed: { type: "standard", secret: "env:KEY" } };
  const daemon = await startDaemon({ webhooks }, { files, env: { KEY: `whsec_${btoa("k".repeat(32))}` } });
  const request = unfinishedPost("signed", "webhook-id: 1\r\nwebhook-timestamp: 1\r\nwebhook-signature: v1,AA\r\n");
  const callers = await Promise.all(Array.from({ length: 20 }, () => client(daemon, request)));
  await eventually(() => expect(dropped(callers)).toHaveLength(4));
  expect([daemon.events("failed"), daemon.stderr()]).toEqual([[], ""]);
});

test("idle connections past the limit make room for a job", async () => {
  const daemon = await startDaemon({}, { files });
  const idle = await Promise.all(Array.from({ length: 1024 }, () => client(daemon)));
  expect((await daemon.post("job?wait=true")).status).toBe(200);
  await eventually(() => expect(dropped(idle)).toHaveLength(1));
});

test("Pub/Sub's signing keys are fetched through HTTPS_PROXY", async () => {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const keys = [{ ...publicKey.export({ format: "jwk" }), kid: "k1", alg: "RS256" }];
  const jwks = await listen(createServer(), () => ({ body: { keys } }));
  const proxy = await fakeProxy({ "keys.example.test": { port: jwks.port, tls: "http/1.1" } });
  onTestFinished(() => Promise.all([proxy.stop(), jwks.stop()]));
  const [aud, email] = ["https://certcanon.example.test", "push@acme.example.test"];
  const hook = { type: "pubsub", audience: aud, serviceAccount: email, jwksUrl: "https://keys.example.test/certs" };
  const trusted = `${scratch({ "ca.pem": proxy.ca.pem })}/ca.pem`;
  const env = {
    HTTPS_PROXY: proxy.url,
    https_proxy: proxy.url,
    NO_PROXY: "",
    no_proxy: "",
    NODE_EXTRA_CA_CERTS: trusted,
  };
  const daemon = await startDaemon({ webhooks: { hook } }, { files, env });

  const claims = { iss: "https://accounts.google.com", aud, email, email_verified: true };
  const token = await new SignJWT(claims)
    .setExpirationTime("5m")
    .setProtectedHeader({ alg: "RS256", kid: "k1" })
    .sign(privateKey);
  expect((await daemon.post("hook", {}, { authorization: `Bearer ${token}` })).status).toBe(200);
  expect(proxy.seen).toEqual(["keys.example.test:443"]);
});

test("scrapes that pile up are cut off, and the next one is served", async () => {
  const daemon = await startDaemon({}, { files });
  const greedy = await client(daemon, "GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n".repeat(50));
  await eventually(() => expect(greedy.socket.destroyed).toBe(true));
  expect(greedy.reply.split("HTTP/1.1 200").length).toBeLessThan(10);
  expect(await daemon.metrics()).toContain("certcanon_last_pass");
});
