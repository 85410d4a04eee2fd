import { createHmac } from "node:crypto";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { certcanon } from "../support/cli.ts";
import { ca, EVERY_SECOND, eventually, renewals, SHOP, startDaemon } from "../support/daemon.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { listen } from "../support/fakes/control.ts";
import { DAY, issue, TODAY } from "../support/pki.ts";

const [first, second] = renewals("shop.example.test");
const files = { "drops/shop/site.pem": first.drop };
const TO_AWS = { name: "cloud", from: ["drops:shop"], to: [{ secret: "aws:shop" }] };

async function startAws() {
  const aws = await fakeAws();
  onTestFinished(aws.stop);
  return aws;
}

/** Makes the server's writes wait, and gives the function that lets them through. */
function holdWrites(server) {
  let release = () => {};
  const held = new Promise((resolve) => {
    release = resolve;
  });
  server.before = (call) => (call.write ? held : undefined);
  return release;
}

test("scheduled passes are one line when idle, and repair a destination that somebody edited", async () => {
  const daemon = await startDaemon({ schedule: EVERY_SECOND }, { files });
  await daemon.logged("pass", { trigger: "schedule" }, 4);
  expect(daemon.lines.filter(({ event }) => event !== "pass").map(({ event }) => event)).toEqual([
    "started",
    "written",
  ]);
  daemon.write({ "out/shop": JSON.stringify(JSON.parse(first.json), null, 2) });
  await daemon.logged("written", { trigger: "schedule", reason: "reformatted" });
  expect(daemon.stored("shop")).toBe(first.json);
});

test("a certificate is written once it becomes valid, though no file changes", async () => {
  const soon = issue("shop.example.test", ca, { days: [(Date.now() + 6000 - TODAY) / DAY, 300] });
  const daemon = await startDaemon(
    { schedule: EVERY_SECOND },
    { files: { ...files, "drops/shop/next.pem": soon.pem + soon.keyPem } },
  );
  expect(Date.parse((await daemon.logged("written", { sha256: soon.sha256 })).time)).toBeGreaterThanOrEqual(
    Math.floor(TODAY + soon.days[0] * DAY - 1000),
  );
});

test("a rotated password is picked up without a restart", async () => {
  const locked = first.key.export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase: "this year's" });
  const drop = { "drops/shop/site.pem": first.pem + ca.pem + locked, "drops/password": "last year's\n" };
  const daemon = await startDaemon({ syncs: [{ ...SHOP, passwords: ["drops:password"] }] }, { files: drop });
  expect(daemon.events("refused")).toMatchObject([{ code: "bad_password" }]);
  daemon.write({ "drops/password": "this year's\n" });
  await daemon.logged("written");
  expect(JSON.stringify(daemon.lines)).not.toContain("year's");
});

test("a standing refusal is logged when it starts and when it clears, and metrics show it meanwhile", async () => {
  const daemon = await startDaemon({}, { files });
  daemon.write({ "drops/shop/site.pem": second.pem + ca.pem + first.keyPem });
  for (let pass = 0; pass < 3; pass++) await daemon.post("job?wait=true");
  const metrics = await daemon.metrics();
  expect(metrics).toContain(
    'certcanon_destination_blocked{sync="shop",secret="out:shop",outcome="refused",code="key_mismatch"} 1',
  );
  expect(metrics).toContain(
    `certcanon_certificate_not_after_timestamp_seconds{sync="shop",secret="out:shop"} ${(TODAY + 300 * DAY) / 1000}`,
  );
  expect(metrics).toContain('certcanon_outcomes_total{outcome="written",code=""} 1');
  expect(metrics).toContain('certcanon_store_calls_total{store="out",operation="write",result="ok"} 1');
  expect(metrics).toContain('certcanon_store_call_duration_seconds_count{store="out",operation="write"} 1');
  expect(metrics).toContain('certcanon_webhooks_total{webhook="job",status="422"} 3');
  expect(metrics).toMatch(/^certcanon_sync_last_success_timestamp_seconds\{sync="shop"\} [1-9]/m);

  daemon.write({ "drops/shop/site.pem": second.drop });
  await daemon.logged("cleared", { sync: "shop", code: "key_mismatch" });
  expect(daemon.events("refused")).toHaveLength(1);
  expect(await daemon.metrics()).not.toContain("certcanon_destination_blocked{");
});

test("a store's failure is retried without any trigger", async () => {
  const aws = await startAws();
  aws.deny("GetSecretValue");
  const daemon = await startDaemon({ stores: { aws: aws.config }, syncs: [TO_AWS] }, { files });
  await daemon.logged("pass", { trigger: "retry", failed: 1 });
  // Were each of these to double the pause, the next retry would be minutes away.
  for (let call = 0; call < 9; call++) expect((await daemon.post("job?wait=true")).status).toBe(422);
  aws.heal();
  await daemon.logged("written", { trigger: "retry" });
  await daemon.logged("cleared", { code: "store_error" });
  expect(daemon.events("failed")).toHaveLength(1);
});

test("a hung store delays no other store's syncs, nor the probes", async () => {
  const aws = await startAws();
  aws.hang();
  const stuck = Array.from({ length: 40 }, (_, n) => ({
    ...TO_AWS,
    name: `cloud-${n}`,
    to: [{ secret: `aws:shop-${n}` }],
  }));
  const unlisted = { name: "raw-{name}", from: ["aws:raw/{name}"], to: [{ secret: "aws:tls/{name}" }] };
  const config = {
    stores: { aws: { ...aws.config, timeoutSeconds: 600 } },
    syncs: [...stuck, unlisted, SHOP],
    concurrency: 2,
  };
  const daemon = await startDaemon(config, { files, ready: false });
  await daemon.logged("written", { sync: "shop", trigger: "start" });
  daemon.write({ "drops/shop/site.pem": second.drop });
  expect((await daemon.post("job?wait=true", { sync: "shop" })).status).toBe(200);
  expect([daemon.stored("shop"), (await fetch(`${daemon.url}/healthz`)).status]).toEqual([second.json, 200]);
  expect(daemon.events("failed")).toEqual([]);
});

test("a sync that reads another's destination follows its write", async () => {
  const aws = await startAws();
  const downstream = { name: "copy", from: ["aws:shop"], to: [{ secret: "out:copy" }] };
  const daemon = await startDaemon({ stores: { aws: aws.config }, syncs: [downstream, TO_AWS] }, { files });
  expect(daemon.stored("copy")).toBe(first.json);
  daemon.write({ "drops/shop/site.pem": second.drop });
  await daemon.logged("written", { sync: "copy", trigger: "upstream" });
});

test("a fight over a destination ends after ten writes", async () => {
  const daemon = await startDaemon({}, { files });
  const outcomes = [];
  for (let round = 0; round < 10; round++) {
    daemon.write({ "out/shop": `${first.json}\n` });
    const [{ outcome, code }] = (await daemon.post("job?wait=true")).body.destinations;
    outcomes.push(code ?? outcome);
  }
  expect(outcomes).toEqual([...Array(9).fill("written"), "too_many_writes"]);
  expect(daemon.stored("shop")).toBe(`${first.json}\n`);
});

test("a write that two overlapping passes wait for is counted by one", async () => {
  const aws = await startAws();
  const release = holdWrites(aws);
  const syncs = ["a", "b", "c"].map((name) => ({ ...TO_AWS, name, to: [{ secret: `aws:${name}` }] }));
  const config = { concurrency: 1, stores: { aws: aws.config }, syncs: [...syncs, SHOP] };
  const daemon = await startDaemon(config, { files, ready: false });
  await daemon.logged("written", { sync: "shop" });
  await daemon.post("job");
  // This request comes later and is through, so the one for every sync is in the queue.
  await daemon.post("job?wait=true", { sync: "shop" });
  release();
  await eventually(() =>
    expect(daemon.events("pass").filter((pass) => pass.written + pass.unchanged === 4)).toHaveLength(2),
  );
  expect(daemon.events("pass").reduce((sum, { written }) => sum + written, 0)).toBe(4);
});

test("SIGTERM stops intake, finishes a split set that is being written, and exits 0", async () => {
  const aws = await startAws();
  const release = holdWrites(aws);
  const to = [
    { secret: "aws:cert", format: "certificate" },
    { secret: "aws:key", format: "private_key" },
  ];
  const daemon = await startDaemon(
    { stores: { aws: aws.config }, syncs: [{ ...TO_AWS, to }] },
    { files, ready: false },
  );
  await eventually(() => expect(aws.writes()).toHaveLength(1));
  daemon.child.kill("SIGTERM");
  await daemon.logged("stopping");
  expect(
    await daemon.post("job").then(
      ({ status }) => status,
      () => 503,
    ),
  ).toBe(503);
  release();
  expect(await daemon.exited).toBe(0);
  expect([aws.current("cert"), aws.current("key")]).toEqual([first.pem, first.keyPem]);
  expect(daemon.events("written")).toHaveLength(2);
});

test("readiness comes with the first pass, and a port that is taken is a usage error", async () => {
  const daemon = await startDaemon({}, { files });
  await eventually(async () => expect((await fetch(`${daemon.url}/readyz`)).status).toBe(200));
  const stores = { drops: { type: "file", root: "drops" }, out: { type: "file", root: "out" } };
  daemon.write({
    "twin.yaml": JSON.stringify({ server: { port: Number(new URL(daemon.url).port) }, stores, syncs: [SHOP] }),
  });
  const { status, stderr } = await certcanon(["run", "-c", "twin.yaml"], { cwd: daemon.folder });
  expect([status, stderr]).toEqual([2, expect.stringContaining("EADDRINUSE")]);
});

async function startReceiver(statusOf) {
  const received = [];
  const { port, stop } = await listen(createServer(), ({ headers }, body) => {
    received.push({ headers, body: body.toString() });
    return { status: statusOf(received.length), body: {} };
  });
  onTestFinished(stop);
  const key = Buffer.alloc(24, 1);
  const env = { URL: `http://127.0.0.1:${port}/channel-secret`, KEY: `whsec_${key.toString("base64")}` };
  return { received, key, env, notify: [{ type: "webhook", url: "env:URL", secret: "env:KEY" }] };
}

test("notify sends each write and each new refusal, signed and without material", async () => {
  const { received, key, env, notify } = await startReceiver((count) => (count === 1 ? 500 : 200));
  const daemon = await startDaemon({ notify }, { files, env });
  await eventually(() => expect(received).toHaveLength(2));
  daemon.write({ "drops/shop/site.pem": second.pem + first.keyPem });
  for (let pass = 0; pass < 2; pass++) await daemon.post("job?wait=true");
  daemon.child.kill("SIGTERM");
  await daemon.exited;

  expect(received.map(({ body }) => JSON.parse(body))).toMatchObject([
    { type: "certcanon.written" },
    { type: "certcanon.written", data: { sync: "shop", secret: "out:shop", version: "1", sha256: first.sha256 } },
    { type: "certcanon.refused", data: { code: "key_mismatch" } },
  ]);
  expect(received[0].headers["webhook-id"]).toBe(received[1].headers["webhook-id"]);
  for (const { headers, body } of received) {
    const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
    expect(headers["webhook-signature"]).toBe(`v1,${createHmac("sha256", key).update(signed).digest("base64")}`);
    expect(body).not.toContain("-----");
  }
});

test("a receiver that fails does not fail a single pass, and its URL stays out of the log", async () => {
  const { received, env, notify } = await startReceiver(() => 500);
  const daemon = await startDaemon({ notify, syncs: [{ ...SHOP, paused: true }] }, { files, env });
  const stores = { drops: { type: "file", root: "drops", settleSeconds: 0 }, out: { type: "file", root: "out" } };
  daemon.write({ "once.yaml": JSON.stringify({ notify, stores, syncs: [SHOP] }) });
  const { status, stdout, events } = await certcanon(["sync", "-c", "once.yaml"], { cwd: daemon.folder, env });
  expect(status).toBe(0);
  expect(daemon.stored("shop")).toBe(first.json);
  expect(events("warning")[0].code).toBe("notify_failed");
  expect(received.length).toBeGreaterThan(1);
  expect(stdout).not.toContain("channel-secret");
});
