// The Temporal example, with its own job and config. No Temporal provider is at hand, so a built-in resource takes the
// value that the namespace would, and writes it to the file that a TLS server trusts.
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, createServer } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { certcanon } from "../support/cli.ts";
import { authority, bundleFormat, crlf, issue, jsonFormat, pems } from "../support/pki.ts";
import { peer } from "./support/programs.ts";
import { startAws } from "./terraform/aws.ts";
import { syncer, workspace } from "./terraform/workspace.ts";

const BUNDLE = "temporal/prod/certs";
const [old, current, next] = [-900, -500, -5].map((day) => authority(`CA ${day}`, undefined, { days: [day, 3000] }));
const NAMESPACE = `resource "terraform_data" "namespace" {
  input = local.accepted_client_ca
}`;
const SERVER = `resource "terraform_data" "server" {
  triggers_replace = local.accepted_client_ca
  provisioner "local-exec" {
    command     = "echo $CAS | base64 -d > next.pem && mv next.pem trusted.pem"
    environment = { CAS = nonsensitive(local.accepted_client_ca) }
  }
}`;

/** The example on moto, its bundle adopted. `terraform` is the script that its command finds under that name. */
async function example(authorities, standIn, terraform) {
  const aws = await startAws();
  const files = { ...aws.files, "namespace.tf": standIn, "old.pem": old.pem, "next.crt": next.pem };
  const space = await workspace("examples/temporal-client-ca", { ...aws, files });
  space.write({ "bin/terraform": `#!/bin/sh\n${terraform(space)}\n` });
  chmodSync(join(space.folder, "bin/terraform"), 0o755);
  const env = { PATH: `${space.folder}/bin:${process.env.PATH}` };
  const sync = syncer(space, { aws: { endpoint: aws.url } }, env);
  async function refusals() {
    const { events } = await certcanon(["sync", "-c", join(space.folder, "certcanon.yaml")], { env });
    return events("refused").map(({ code }) => code);
  }
  async function job(...args) {
    const { status, stderr } = await peer("python", ["job.py", ...args], { cwd: space.folder, env: aws.env });
    expect(status, stderr).toBe(0);
  }

  await aws.create(BUNDLE, pems(...authorities));
  expect(await sync()).toEqual([]);
  await space.apply();
  return { aws, space, sync, refusals, job };
}

test("each plan is empty, or shows just the CA that the job appended or removed", async () => {
  const { aws, space, sync, refusals, job } = await example([old, current], NAMESPACE, () => "true");
  const accepted = () => Buffer.from(space.state("terraform_data").input.value, "base64").toString();
  expect(accepted()).toBe(bundleFormat(old, current));

  await aws.put(BUNDLE, crlf(`${current.pem}\n${old.pem}`.trim()));
  expect(await space.plan()).toBe(0);
  // The control: the same moment, read without `accepted`.
  const main = space.read("main.tf");
  space.write({ "main.tf": main.replace("accepted = true", "") });
  expect(await space.plan()).toBe(2);
  const control = await space.explain("temporal-rewrite");
  expect(control).toMatchObject({ status: 1, verdicts: { "terraform_data.namespace input": "cosmetic" } });
  space.write({ "main.tf": main });
  expect(await sync()).toMatchObject([{ reason: "restored" }]);

  for (const [fixture, args, authorities, advice] of [
    ["temporal-append", ["append", "next.crt"], [old, current, next], 'adds "CN=CA -5"'],
    ["temporal-removal", ["remove", "old.pem"], [current, next], 'removes "CN=CA -900"'],
  ]) {
    await job(...args);
    expect(await space.plan()).toBe(0);
    expect(await sync()).toMatchObject([{ reason: "rotated" }]);
    expect(await space.plan()).toBe(2);
    expect(await space.explain(fixture)).toEqual({
      status: 0,
      verdicts: { "terraform_data.namespace input": "rotation" },
      advice: expect.stringContaining(advice),
    });
    await space.applySaved();
    expect(accepted()).toBe(bundleFormat(...authorities));
  }

  await aws.put(BUNDLE, authority("Another team's CA").pem);
  expect(await space.plan()).toBe(0);
  expect(await refusals()).toEqual(["would_shrink"]);
  expect((await aws.get(BUNDLE)).SecretString).toBe(bundleFormat(current, next));
  expect(await space.plan()).toBe(0);
});

/** A server that requires a client certificate from `trusted()`. Gives the function that says whether it takes one. */
async function mutualTls(trusted) {
  const { pem: cert, keyPem: key } = issue("temporal.example.test");
  const server = createServer({ cert, key, requestCert: true }, (socket) => socket.end("welcome"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return ({ certificate, private_key }) => {
    server.setSecureContext({ cert, key, ca: trusted() });
    const options = { cert: certificate, key: private_key, rejectUnauthorized: false };
    const socket = connect(server.address().port, "127.0.0.1", options);
    return new Promise((answer) => {
      socket.on("data", () => answer(true));
      socket.on("error", () => answer(false)).on("close", () => answer(false));
    });
  };
}

test("two workers connect all through a rotation whose steps come in the wrong order", async () => {
  const { aws, space, sync, refusals, job } = await example([old], SERVER, ({ command }) => `${command} "$@"`);
  const WORKERS = ["billing", "shop"];
  const stored = async (name) => JSON.parse((await aws.get(`temporal/prod/workers/${name}`)).SecretString);
  const renew = (name) =>
    aws.put(`temporal/prod/issued/${name}`, jsonFormat(issue(`${name}.internal`, next, { days: [-1, 300] })));
  for (const name of WORKERS) {
    await aws.create(`temporal/prod/issued/${name}`, jsonFormat(issue(`${name}.internal`, old)));
  }
  await sync();
  const fromOldCa = await stored("shop");

  const admits = await mutualTls(() => space.read("trusted.pem"));
  const handshakes = [];
  let isRotating = true;
  const clients = (async () => {
    while (isRotating) {
      for (const name of WORKERS) handshakes.push(await admits(await stored(name)));
      await sleep(100);
    }
  })();

  try {
    await renew("billing");
    expect(await refusals()).toEqual(["not_yet_trusted"]);
    await job("append", "next.crt");
    expect(await sync()).toMatchObject([{ sync: "client-ca" }, { sync: "worker-billing" }]);

    await job("remove", "old.pem");
    expect(await refusals()).toEqual(["ca_in_use"]);
    await renew("shop");
    // The bundle's turn comes first, so it may have to wait for one more pass.
    await refusals();
    await sync();
  } finally {
    isRotating = false;
    await clients;
  }

  expect(new Set(handshakes)).toEqual(new Set([true]));
  expect(space.read("trusted.pem")).toBe(next.pem);
  expect(await admits(await stored("shop"))).toBe(true);
  expect(await admits(fromOldCa)).toBe(false);
});
