import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { SignJWT } from "jose";
import { expect, onTestFinished, test } from "vitest";
import { eventually, renewals, startDaemon, TOKEN } from "../support/daemon.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { listen } from "../support/fakes/control.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";

const [first, second, third] = renewals("shop.example.test");
const secret = "env:HOOK_TOKEN";
const holds = (daemon, name, { json }) => eventually(() => expect(daemon.stored(name)).toBe(json));

/** A daemon that copies each `raw-NAME` of a cloud store to a file, with `raw-shop` and `raw-other` there at the start. */
async function daemonOn(start, hook) {
  const cloud = await start();
  onTestFinished(cloud.stop);
  for (const name of ["raw-shop", "raw-other"]) cloud.put(name, first.drop);
  const syncs = [{ name: "{name}", from: ["cloud:raw-{name}"], to: [{ secret: "out:{name}" }] }];
  const daemon = await startDaemon({ stores: { cloud: cloud.config }, syncs, webhooks: { hook } }, { env: cloud.env });
  return { cloud, daemon };
}

const arnOf = (name) => `arn:aws:secretsmanager:us-east-1:111122223333:secret:${name}-Ab12Cd`;
const labelMoved = (name, versionId, labelUpdated = "AWSCURRENT") => ({
  source: "aws.secretsmanager",
  "detail-type": "Secret Label Updated",
  resources: [arnOf(name)],
  detail: { name, labelUpdated, versionId },
});
const apiCall = (detail) => ({
  source: "aws.secretsmanager",
  "detail-type": "AWS API Call via CloudTrail",
  resources: [],
  detail,
});

test("an EventBridge event runs only the syncs that read its secret, even ahead of the store", async () => {
  const { cloud, daemon } = await daemonOn(fakeAws, { type: "eventbridge", secret });
  cloud.put("raw-other", second.drop);
  const version = cloud.put("raw-shop", second.drop);
  cloud.staleReads(1);
  expect(await daemon.post("hook", labelMoved("raw-shop", version))).toMatchObject({
    status: 202,
    body: { syncs: ["shop"] },
  });
  await holds(daemon, "shop", second);
  expect(daemon.stored("other")).toBe(first.json);

  cloud.deny("ListSecrets");
  await daemon.post("hook", labelMoved("raw-new", cloud.put("raw-new", first.drop)));
  await holds(daemon, "new", first);
});

test("EventBridge's envelopes are told apart, and each of its ways to authenticate is checked", async () => {
  const { daemon } = await daemonOn(fakeAws, { type: "eventbridge", secret });
  const syncsOf = async (event) => (await daemon.post("hook", event)).body.syncs;
  const put = { eventName: "PutSecretValue", requestParameters: { secretId: "raw-shop" }, responseElements: null };
  const changes = [
    put,
    { ...put, requestParameters: { secretId: arnOf("raw-shop") } },
    { eventName: "UpdateSecretVersionStage", responseElements: { aRN: arnOf("raw-shop") } },
    { eventName: "CreateSecret", requestParameters: { name: "raw-shop" } },
    { eventName: "RotationSucceeded", additionalEventData: { SecretId: arnOf("raw-shop") } },
  ];
  for (const detail of changes) expect(await syncsOf(apiCall(detail))).toEqual(["shop"]);
  const ignored = [
    labelMoved("raw-shop", "v", "STAGED"),
    labelMoved("unrelated", "v"),
    { ...labelMoved("raw-shop", "v"), region: "ap-south-1" },
    apiCall({ ...put, eventName: "GetSecretValue" }),
    apiCall({ ...put, errorCode: "AccessDenied" }),
    { source: "aws.secretsmanager", detail: 7 },
    "null",
  ];
  for (const event of ignored)
    expect(await daemon.post("hook", event)).toMatchObject({ status: 200, body: { syncs: [] } });
  expect((await daemon.post("hook", "{broken")).status).toBe(400);

  for (const [token, status] of [
    [TOKEN, 202],
    ["wrong", 401],
  ]) {
    for (const headers of [{ "x-api-key": token }, { authorization: `Basic ${btoa(`events:${token}`)}` }]) {
      expect((await daemon.post("hook", apiCall(put), headers)).status).toBe(status);
    }
  }
});

test("the events of our own repair in place end after one idle run", async () => {
  const aws = await fakeAws();
  onTestFinished(aws.stop);
  aws.put("shop", first.drop);
  const syncs = [{ name: "shop", from: ["aws:shop"], to: [{ secret: "aws:shop", format: "combined" }] }];
  const daemon = await startDaemon({
    stores: { aws: aws.config },
    syncs,
    webhooks: { hook: { type: "eventbridge", secret } },
  });
  const writes = aws.writes().length;
  await daemon.post("hook", labelMoved("shop", daemon.events("written")[0].version));
  expect(await daemon.logged("pass", { trigger: "webhook" })).toMatchObject({ written: 0, unchanged: 1 });
  expect(aws.writes()).toHaveLength(writes);
});

test("an S3 event reaches the sync whose folder holds the object, or makes a new match", async () => {
  const stores = { bucket: { type: "s3", bucket: "ca", region: "us-east-1", endpoint: "http://127.0.0.1:9" } };
  const syncs = [
    { name: "shop", from: ["bucket:the shop"], to: [{ secret: "out:shop" }] },
    { name: "site-{name}", from: ["bucket:sites/{name}"], to: [{ secret: "out:site-{name}" }] },
  ];
  const daemon = await startDaemon({ stores, syncs, webhooks: { hook: { type: "eventbridge", secret } } });
  const syncsOf = async (key, name = "ca") => {
    const event = { source: "aws.s3", "detail-type": "Object Created", detail: { bucket: { name }, object: { key } } };
    return (await daemon.post("hook", event)).body.syncs;
  };
  expect(await syncsOf("the+shop/2030/site.pem")).toEqual(["shop"]);
  expect(await syncsOf("the shop/100%.pem")).toEqual(["shop"]);
  expect(await syncsOf("sites/new/site.pem")).toEqual(["site-new"]);
  expect(await syncsOf("the shopfront/site.pem")).toEqual([]);
  expect(await syncsOf("sites/README")).toEqual([]);
  expect(await syncsOf("the shop/site.pem", "elsewhere")).toEqual([]);
});

test("a Pub/Sub push needs Google's signature, our audience and our service account", async () => {
  const [google, stranger] = [1, 2].map(() => generateKeyPairSync("rsa", { modulusLength: 2048 }));
  const keys = [{ ...google.publicKey.export({ format: "jwk" }), kid: "k1", alg: "RS256" }];
  let isDown = true;
  const jwks = await listen(createServer(), () => (isDown ? { status: 500, body: {} } : { body: { keys } }));
  onTestFinished(jwks.stop);
  const [audience, serviceAccount] = ["https://certcanon.example.test", "push@acme.example.test"];
  const hook = { type: "pubsub", audience, serviceAccount, jwksUrl: `http://127.0.0.1:${jwks.port}/certs` };
  const { cloud, daemon } = await daemonOn(fakeGcp, hook);

  const now = Math.floor(Date.now() / 1000);
  const good = {
    iss: "https://accounts.google.com",
    aud: audience,
    exp: now + 600,
    email: serviceAccount,
    email_verified: true,
  };
  const token = (claims = {}, key = google.privateKey, header = {}) =>
    new SignJWT({ ...good, ...claims }).setProtectedHeader({ alg: "RS256", kid: "k1", ...header }).sign(key);
  const secretId = "projects/4815162342/secrets/raw-shop";
  const added = { eventType: "SECRET_VERSION_ADD", secretId, versionId: `${secretId}/versions/2` };
  const push = async (jwt, attributes = added) =>
    (await daemon.post("hook", { message: { attributes } }, { authorization: `Bearer ${await jwt}` })).status;

  expect(await push(token())).toBe(503);
  isDown = false;
  cloud.put("raw-shop", second.drop);
  const unsigned = `${btoa('{"alg":"none"}')}.${btoa(JSON.stringify(good))}.`.replaceAll("=", "");
  const wrong = [
    token({ aud: "https://elsewhere.example.test" }),
    token({ iss: "https://example.test" }),
    token({ exp: now - 600 }),
    token({ exp: undefined }),
    token({ email: "somebody@example.test" }),
    token({ email_verified: false }),
    token({}, stranger.privateKey),
    token({}, stranger.privateKey, { kid: "k2" }),
    token({}, Buffer.from(keys[0].n), { alg: "HS256" }),
    unsigned,
    "junk",
  ];
  for (const jwt of wrong) expect(await push(jwt)).toBe(401);
  expect(await push(token(), { eventType: "TOPIC_CONFIGURED" })).toBe(200);
  expect(await push(token(), { eventType: "SECRET_ROTATE", secretId })).toBe(200);
  expect(daemon.stored("shop")).toBe(first.json);
  expect(await push(token({ iss: "accounts.google.com" }))).toBe(202);
  await holds(daemon, "shop", second);
});

test("Event Grid gets both handshakes and both schemas, and none without the token", async () => {
  const { cloud, daemon } = await daemonOn(fakeAzure, { type: "eventgrid", secret });
  const send = (body, token = TOKEN) => daemon.post(`hook?token=${token}`, body, {});
  const ask = (token) =>
    daemon.post(`hook?token=${token}`, undefined, { "webhook-request-origin": "eventgrid.azure.net" }, "OPTIONS");
  const validation = [{ eventType: "Microsoft.EventGrid.SubscriptionValidationEvent", data: { validationCode: "k7" } }];
  expect(await send(validation)).toMatchObject({ status: 200, body: { validationResponse: "k7" } });
  expect((await ask(TOKEN)).headers.get("webhook-allowed-origin")).toBe("eventgrid.azure.net");
  expect(await send(validation, "wrong")).toMatchObject({ status: 401, body: { error: "unauthorized" } });
  expect((await ask("wrong")).headers.get("webhook-allowed-origin")).toBeNull();

  const type = "Microsoft.KeyVault.SecretNewVersionCreated";
  await send([{ eventType: type, data: { ObjectName: "RAW-SHOP", Version: cloud.put("raw-shop", second.drop) } }]);
  await holds(daemon, "shop", second);
  await send({
    specversion: "1.0",
    type,
    data: { ObjectName: "raw-shop", Version: cloud.put("raw-shop", third.drop) },
  });
  await holds(daemon, "shop", third);
  expect(
    (await send([{ eventType: "Microsoft.KeyVault.SecretNearExpiry", data: { ObjectName: "raw-shop" } }])).status,
  ).toBe(200);
  expect(daemon.events("refused")).toEqual([]);
  expect(JSON.stringify(daemon.lines)).not.toContain(TOKEN);
});

test("a job that waits for a match whose source was deleted is not told that all is written", async () => {
  const { cloud, daemon } = await daemonOn(fakeAws, { type: "token", secret });
  cloud.block("raw-shop");
  expect((await daemon.post("hook?wait=true", { sync: "shop" })).status).toBe(404);
  expect((await daemon.post("hook?wait=true", { sync: "{name}" })).status).toBe(200);
});
