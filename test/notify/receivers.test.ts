import { describe, expect, test } from "vitest";
import { systemClock } from "../../src/system/clock.ts";
import { certcanon } from "../support/cli.ts";
import { ca, EVERY_SECOND, eventually, SHOP, startDaemon } from "../support/daemon.ts";
import { RECEIVER_ENV, RECEIVER_TOKEN } from "../support/fakes/receivers.ts";
import { issue } from "../support/pki.ts";
import { DOWN, drops, EACH, estate, first, hastyClock, heard, receiver, second } from "./estate.ts";

const PIPELINES = ["terraform", "github", "gitlab", "atlantis"];

describe.each(["webhook", "slack", ...PIPELINES])("%s", (type) => {
  test("is told of a write, and of no idle pass or dry run", async () => {
    const server = await receiver(type);
    const site = estate({ notify: [server.config] });
    await site.pass({ dryRun: true });
    expect(server.requests).toEqual([]);
    expect((await site.pass()).warnings).toEqual([]);
    await site.pass();
    expect(server.requests).toHaveLength(1);
    expect(server.accepted).toHaveLength(1);
    expect(server.accepted[0].text).not.toContain("-----");
  });

  test("is tried again after a server's error or a cut connection", async () => {
    const server = await receiver(type);
    server.before = (_, count) => [{ status: 502 }, "cut"][count - 1];
    expect((await estate({ notify: [server.config] }).pass()).warnings).toEqual([]);
    expect(server.accepted).toHaveLength(1);
  });

  test("waits as long as Retry-After asks", async () => {
    const server = await receiver(type);
    server.before = (_, count) => count === 1 && { status: 429, headers: { "retry-after": "1" } };
    const clock = hastyClock();
    await estate({ notify: [server.config] }).pass({ clock });
    expect(server.accepted[0].at + clock.skippedMs - server.requests[0].at).toBeGreaterThanOrEqual(990);
  });

  test("takes 401 as final, and keeps the token, the URL and the reply out of the log", async () => {
    const server = await receiver(type);
    server.before = () => ({ status: 401, body: { message: `bad ${RECEIVER_TOKEN}` } });
    const { written, warnings, lines } = await estate({ notify: [server.config] }).pass();
    expect(written).toBe(1);
    expect(server.requests).toHaveLength(1);
    expect(warnings).toMatchObject([{ msg: expect.stringContaining(`notify[0] (${type})`) }]);
    expect(JSON.stringify(lines)).not.toMatch(/token-of-the|channel-secret|127\.0\.0\.1/);
  });

  test("follows no redirect", async () => {
    const [server, elsewhere] = [await receiver(type), await receiver(type)];
    server.before = ({ path }) => ({ status: 307, headers: { location: elsewhere.url + path } });
    const { warnings } = await estate({ notify: [server.config] }).pass();
    expect(elsewhere.requests).toEqual([]);
    expect(warnings[0].msg).toContain("No redirect is followed");
  });
});

test.each(PIPELINES)("%s starts one run for a pass, after its last write", async (type) => {
  const server = await receiver(type);
  const site = estate({ notify: [server.config], concurrency: 2 }, { ...drops(9), "drops/bad/site.pem": "none" });
  let lastAtStart = "";
  server.before = () => {
    lastAtStart = site.read("out/site-8");
  };
  const { lines } = await site.pass();
  expect(server.accepted).toHaveLength(1);
  expect(lastAtStart).toBe(first.json);
  expect(lines.find(({ event }) => event === "notified").msg).toContain("9 writes");
});

test.each([
  ["terraform", { autoApply: true }, { data: { attributes: { "auto-apply": true } } }],
  ["github", { inputs: { stack: "edge" } }, { ref: "main", inputs: { stack: "edge" } }],
  ["gitlab", { variables: { STACK: "edge" } }, { ref: "main", variables: { STACK: "edge" } }],
  ["atlantis", { paths: [{ directory: "edge" }], vcs: "Gitlab" }, { Type: "Gitlab", Paths: [{ Directory: "edge" }] }],
  ["atlantis", { projects: ["edge"] }, { Projects: ["edge"] }],
  ["atlantis", { ref: "refs/tags/v1", baseBranch: "main" }, { Ref: "refs/tags/v1", base_branch: "main" }],
])("%s passes on %j", async (type, options, body) => {
  const server = await receiver(type);
  await estate({ notify: [{ ...server.config, ...options }] }).pass();
  expect(server.accepted).toMatchObject([{ json: body }]);
});

test("GitHub's 403 is a rate limit only when it says so", async () => {
  const server = await receiver("github");
  const resetsAt = Math.ceil(Date.now() / 1000) + 2;
  const headers = { "x-ratelimit-remaining": "0", "x-ratelimit-reset": `${resetsAt}` };
  server.before = (_, count) => count === 1 && { status: 403, headers };
  const site = estate({ notify: [server.config] });
  const clock = hastyClock();
  await site.pass({ clock });
  expect(server.accepted).toHaveLength(1);
  expect(Date.now() + clock.skippedMs + 1).toBeGreaterThanOrEqual(resetsAt * 1000);

  server.before = () => ({ status: 403, headers: { ...headers, "x-ratelimit-remaining": "4999" } });
  site.drop(second);
  expect((await site.pass()).warnings[0].msg).toContain("write permission");
  expect(server.requests).toHaveLength(3);
});

test("a plan that Atlantis ran, and that had errors, is not run again", async () => {
  const server = await receiver("atlantis");
  server.before = () => ({ status: 500, body: { Error: null, Failure: "", ProjectResults: [{ Error: {} }] } });
  const { warnings } = await estate({ notify: [server.config] }).pass();
  expect(server.requests).toHaveLength(1);
  expect(warnings).toMatchObject([{ msg: expect.stringContaining("the plan had errors") }]);
});

test("Slack gets one message for a sync's destinations, with no markup from a certificate", async () => {
  const server = await receiver("slack");
  const leaf = issue("<!channel> @here <https://evil.test|renew>", ca, { names: ["shop.example.test"] });
  const to = [{ secret: "out:a" }, { secret: "out:b" }];
  const files = { "drops/shop/site.pem": leaf.pem + ca.pem + leaf.keyPem };
  await estate({ notify: [server.config], syncs: [{ name: "shop", from: "drops:shop", to }] }, files).pass();
  expect(server.requests).toHaveLength(1);
  const { json, text } = server.accepted[0];
  expect(json.blocks).toMatchObject([
    { text: { type: "plain_text", text: expect.stringMatching(/out:a.*\nout:b|out:b.*\nout:a/) } },
  ]);
  expect(text).toContain("channel");
  expect(text).not.toMatch(/<|@here|https:\/\//);
});

test("Slack gets a large pass in few messages, within its rate limit", async () => {
  const server = await receiver("slack");
  await estate({ notify: [server.config] }, drops(41)).pass({ clock: systemClock });
  expect(server.accepted.flatMap(({ json }) => json.blocks)).toHaveLength(41);
  expect(server.requests).toHaveLength(server.accepted.length);
  expect(server.accepted.length).toBeLessThan(15);
});

test("a webhook gets its headers, and only the syncs that it names", async () => {
  const server = await receiver();
  const headers = { "X-Team": "edge", Authorization: "env:RECEIVER_TOKEN" };
  await estate({ notify: [{ ...server.config, headers, syncs: "*-1" }] }, drops(3)).pass();
  expect(heard(server)).toMatchObject([{ event: "written", sync: "site-1", secret: "out:site-1", version: "1" }]);
  expect(server.accepted[0].headers).toMatchObject({ "x-team": "edge", authorization: RECEIVER_TOKEN });
});

test.each([
  ["is down", DOWN],
  ["never answers", () => new Promise(() => {})],
  ["asks for an hour's wait", () => ({ status: 429, headers: { "retry-after": "3600" } })],
])("a receiver that %s delays no other, and lets the process end", async (_, before) => {
  const [broken, sound] = [await receiver(), await receiver()];
  broken.before = before;
  const notify = [{ ...broken.config, timeoutSeconds: 0.2 }, sound.config];
  const { written, warnings } = await estate({ notify }, drops(20)).pass();
  expect(written).toBe(20);
  expect(sound.accepted).toHaveLength(20);
  expect(warnings.at(-1).msg).toContain("notify[0] (webhook): 20 notifications undelivered at exit");
});

test("a daemon with no outbox keeps trying past an outage, and tells of a refusal once", async () => {
  const server = await receiver();
  server.before = (_, count) => count <= 2 && { status: 503 };
  const daemon = await startDaemon({ notify: [server.config], syncs: [EACH], outbox: false }, { files: drops(1) });
  await eventually(() => expect(server.accepted).toHaveLength(1));
  daemon.write({ "drops/site-0/site.pem": second.pem + ca.pem + first.keyPem });
  for (let pass = 0; pass < 3; pass++) await daemon.post("job?wait=true");
  daemon.child.kill("SIGTERM");
  await daemon.exited;
  expect(heard(server)).toMatchObject([{ event: "written" }, { event: "refused", code: "key_mismatch" }]);
});

test("a daemon tells once of an endpoint that does not serve the certificate", async () => {
  const [server, noTls] = [await receiver(), await receiver()];
  const syncs = [{ ...SHOP, serves: [{ address: new URL(noTls.url).host }], graceMinutes: 0 }];
  const config = { notify: [{ ...server.config, events: ["not_served"] }], syncs, schedule: EVERY_SECOND };
  const daemon = await startDaemon(config, { files: { "drops/shop/site.pem": first.drop } });
  await eventually(() => expect(server.accepted).not.toEqual([]));
  await daemon.logged("pass", {}, daemon.events("pass").length + 2);
  expect(heard(server)).toMatchObject([{ event: "not_served", sync: "shop" }]);
});

test("a warning gives the wait that the receiver asked for", async () => {
  const server = await receiver();
  server.before = () => ({ status: 429, headers: { "retry-after": "120" } });
  const { warnings } = await estate({ notify: [server.config] }).pass();
  expect(warnings[0].msg).toContain("It asked for a wait of 120 seconds.");
});

test("a warning says whether a failed command is tried again", async () => {
  const notify = [{ type: "command", run: ["false"] }];
  const dropped = await estate({ notify, outbox: false }).pass();
  expect(dropped.warnings[0].msg).toContain("With `outbox: false`, no later pass tries again");
  const kept = await estate({ notify }).pass();
  expect(kept.warnings[0].msg).toContain("The next pass tries again");
});

const olderAtlantis = () => ({ status: 400, body: { error: "ignoring request since API is disabled" } });

test.each([
  ["a disabled API", { hasApiSecret: false }, {}, "Start Atlantis with `--api-secret`"],
  ["a disabled API in an older release", { before: olderAtlantis }, {}, "Start Atlantis with `--api-secret`"],
  ["a tag's full name and no branch", {}, { ref: "refs/tags/v1" }, "Set `baseBranch`"],
  ["a tag and no branch", {}, { ref: "v1.0" }, "Set `baseBranch`"],
  ["a tag of another branch", {}, { ref: "v1.0", baseBranch: "edge" }, "Set `baseBranch`"],
])("Atlantis's answer to %s is not retried as an outage", async (_, state, options, fix) => {
  const server = Object.assign(await receiver("atlantis"), state);
  const { warnings } = await estate({ notify: [{ ...server.config, ...options }] }).pass();
  expect(server.requests).toHaveLength(1);
  expect(warnings).toMatchObject([{ msg: expect.stringContaining(fix) }]);
});

test("many long notices are split over Slack messages that it takes", async () => {
  const server = Object.assign(await receiver("slack"), { isPaced: false });
  const to = Array.from({ length: 5 }, (_, n) => ({ secret: `out:${"long-".repeat(40)}${n}/{name}` }));
  const { warnings } = await estate({ notify: [server.config], syncs: [{ ...EACH, to }] }, drops(24)).pass();
  expect(warnings).toEqual([]);
  expect(server.accepted.flatMap(({ json }) => json.blocks)).toHaveLength(24);
  expect(Math.max(...server.accepted.map(({ json }) => json.blocks.length))).toBeGreaterThan(1);
});

test.each([
  ["*", ["tls/eu/shop"]],
  ["tls/*", ["tls/eu/shop"]],
  ["tls/**/shop", ["tls/eu/shop"]],
  ["*shop", ["tls/eu/shop"]],
  ["!tls/*", []],
])("syncs: %j chooses %j", async (glob, chosen) => {
  const server = await receiver();
  const syncs = ["tls/eu/shop", "blog"].map((name) => ({ name, from: "drops:shop", to: [{ secret: `out:${name}` }] }));
  await estate({ notify: [{ ...server.config, syncs: [glob] }], syncs }).pass();
  expect(heard(server).flatMap(({ sync }) => (sync === "blog" ? [] : sync))).toEqual(chosen);
});

test("a request goes through HTTP_PROXY", async () => {
  const proxy = await receiver();
  const { file } = estate({ notify: [{ ...proxy.config, url: "http://127.0.0.1:9/hook" }] });
  const env = { ...RECEIVER_ENV, HTTP_PROXY: proxy.url, http_proxy: "", NO_PROXY: "", no_proxy: "" };
  await certcanon(["sync", "-c", file], { env });
  const [{ path, headers, json }] = proxy.accepted;
  expect(path).toBe("http://127.0.0.1:9/hook");
  expect(headers["content-length"]).toMatch(/^\d+$/);
  expect(Object.keys(json)).toEqual(["type", "timestamp", "text", "data"]);
});

test("a single pass waits for a slow receiver for as long as it takes deliveries", async () => {
  const [server, clock] = [await receiver(), hastyClock()];
  server.before = () => {
    clock.skippedMs += 5000;
  };
  expect((await estate({ notify: [server.config] }, drops(32)).pass({ clock })).warnings).toEqual([]);
  expect(server.accepted).toHaveLength(32);
});

test("a receiver that never answers does not keep a signalled daemon from ending", async () => {
  const server = await receiver();
  server.before = () => new Promise(() => {});
  const notify = [{ ...server.config, timeoutSeconds: 600 }];
  const daemon = await startDaemon({ notify }, { files: { "drops/shop/site.pem": first.drop } });
  await eventually(() => expect(server.requests).toHaveLength(1));
  daemon.child.kill("SIGTERM");
  expect(await daemon.exited).toBe(0);
  expect(daemon.events("warning")).toMatchObject([{ msg: expect.stringContaining("undelivered at exit") }]);
});
