import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { certcanon, scratch } from "../support/cli.ts";
import { eventually, renewals, startDaemon } from "../support/daemon.ts";
import { listen } from "../support/fakes/control.ts";

const [site] = renewals("shop.example.test", 1);
const env = { KEY: `whsec_${Buffer.alloc(24, 1).toString("base64")}` };

async function startReceiver(respond = async () => {}) {
  const received = [];
  const { port, stop } = await listen(createServer(), async ({ url, headers }, body) => {
    const request = { url, headers, body: JSON.parse(body), isAnswered: false };
    received.push(request);
    await respond();
    request.isAnswered = true;
    return { body: {} };
  });
  onTestFinished(stop);
  return { received, url: `http://127.0.0.1:${port}` };
}

function sync(url, drops, moreEnv = {}) {
  const config = {
    stores: { drops: { type: "file", root: "drops", settleSeconds: 0 }, out: { type: "file", root: "out" } },
    syncs: [{ name: "{name}", from: "drops:{name}", to: [{ secret: "out:{name}" }] }],
    notify: { url, secret: "env:KEY" },
  };
  const files = Object.fromEntries(Array.from({ length: drops }, (_, n) => [`drops/site-${n}/a.pem`, site.drop]));
  const cwd = scratch({ ...files, "certcanon.yaml": JSON.stringify(config) });
  return certcanon(["sync", "-c", "certcanon.yaml"], { cwd, env: { ...env, ...moreEnv } });
}

test("a single pass waits for a slow receiver to take every notification", async () => {
  const { received, url } = await startReceiver(() => sleep(1000));
  const { status, events } = await sync(url, 32);
  expect(events("warning")).toEqual([]);
  expect(received.filter(({ isAnswered }) => isAnswered)).toHaveLength(32);
  expect(status).toBe(0);
});

test("a request goes through HTTP_PROXY, with the headers and body that receivers know", async () => {
  const proxy = await startReceiver();
  await sync("http://127.0.0.1:9/hook", 1, { HTTP_PROXY: proxy.url, http_proxy: "", NO_PROXY: "", no_proxy: "" });
  const [{ url, headers, body }] = proxy.received;
  expect(url).toBe("http://127.0.0.1:9/hook");
  expect(headers).toMatchObject({ "user-agent": "node", accept: "*/*", "content-type": "application/json" });
  expect(headers["content-length"]).toMatch(/^\d+$/);
  expect(headers["webhook-id"]).toMatch(/^msg_[\da-f-]{36}$/);
  expect(Object.keys(body)).toEqual(["type", "timestamp", "text", "data"]);
});

test("a receiver that never answers does not keep a signalled daemon from ending", async () => {
  const { received, url } = await startReceiver(() => new Promise(() => {}));
  const files = { "drops/shop/site.pem": site.drop };
  const daemon = await startDaemon({ notify: { url, secret: "env:KEY" } }, { files, env });
  await eventually(() => expect(received).toHaveLength(1));
  daemon.child.kill("SIGTERM");
  expect(await daemon.exited).toBe(0);
  expect(daemon.events("warning")).toMatchObject([{ msg: expect.stringContaining("still undelivered at exit") }]);
});
