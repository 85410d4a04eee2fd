// The readers with `accepted = true`: no plan or apply sees what a job wrote before certcanon has accepted it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { certcanon } from "../support/cli.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { issue, jsonFormat, pems } from "../support/pki.ts";
import { startAws } from "./terraform/aws.ts";
import { startGoogleApi } from "./terraform/google.ts";
import { consumerOf, filesWithKey } from "./terraform/key-search.ts";
import { issuing, leaf, messyExport, policy, renewal } from "./terraform/site.ts";
import { workspace } from "./terraform/workspace.ts";

const FIRST = jsonFormat(leaf, issuing, policy);

const CLOUDS = {
  async aws() {
    const aws = await startAws();
    await aws.create("shop", FIRST);
    const provider = 'provider "aws" { region = "us-east-1" }';
    return { api: aws, provider, put: aws.put, store: { type: "aws", endpoint: aws.url } };
  },
  async google() {
    const gcp = await fakeGcp();
    onTestFinished(gcp.stop);
    gcp.put("shop", FIRST);
    const provider = 'provider "google" { project = "demo" }';
    return { api: await startGoogleApi(gcp.versions, gcp.aliases), provider, put: gcp.put, store: gcp.config };
  },
};

const SYNCS = [
  { name: "shop", from: "cloud:shop", to: [{ secret: "cloud:shop", adopt: true, allowRaces: true }] },
  { name: "public", from: "cloud:shop", to: [{ secret: "cloud:shop-public", format: "fullchain" }] },
];

describe.each(Object.keys(CLOUDS))("on %s", (cloud) => {
  async function reading(module, inputs) {
    const { api, provider, put, store } = await CLOUDS[cloud]();
    const main = `${provider}
      module "shop" {
        source   = "../modules/${cloud}-${module}"
        secret   = "shop"
        accepted = true
        ${inputs}
      }
      ${consumerOf("module.shop").replace("key_version", "suffix")}`;
    const config = JSON.stringify({ stores: { cloud: store }, syncs: SYNCS });
    const files = { ...api.files, "main.tf": main, "certcanon.yaml": config };
    const space = await workspace("reader", { env: api.env, files });
    const sync = async () => (await certcanon(["sync", "-c", join(space.folder, "certcanon.yaml")])).status;
    return { space, sync, job: (value) => put("shop", value) };
  }

  test("the plain reader's plan is empty until a renewal is accepted", async () => {
    const { space, sync, job } = await reading("reader", "");
    expect((await space.attempt("plan")).status).toBe(1);
    expect(await sync()).toBe(0);
    await space.apply();

    await job("<html>502 Bad Gateway</html>");
    expect(await space.plan()).toBe(0);
    expect(await sync()).toBe(1);
    await job(JSON.stringify(messyExport(renewal)));
    expect(await space.plan()).toBe(0);

    expect(await sync()).toBe(0);
    expect(await space.apply()).toMatch(/1 added, 0 changed, 1 destroyed/);
    expect(space.read("sent.crt")).toBe(renewal.pem);
  });

  test("the keyless reader sends the accepted key, and saves none", async () => {
    const { space, sync, job } = await reading("keyless-reader", 'public_secret = "shop-public"');
    expect(await sync()).toBe(0);
    await job(JSON.stringify(messyExport(renewal)));
    expect(await space.plan()).toBe(2);
    await space.applySaved();
    expect(space.read("sent.key")).toBe(leaf.keyPem);
    expect(await filesWithKey(space, leaf, renewal)).toEqual([]);

    await job(JSON.stringify(messyExport(leaf)));
    expect(await sync()).toBe(0);
    expect(await space.plan()).toBe(0);
  });
});

test("an account that is adopted as the guide says shows Terraform a renewal once, and nothing else", async () => {
  const aws = await startAws();
  const api = (site, ...chain) => JSON.stringify({ crt: pems(site, ...chain), key: site.traditionalKeyPem });
  await aws.create("tls/api", api(leaf, issuing, policy));
  const [, dataSource] = readFileSync("docs/guides/take-over.md", "utf8").match(/```hcl\n(.*?)```/s);
  const main = `provider "aws" { region = "us-east-1" }
    ${dataSource}
    resource "terraform_data" "consumer" { triggers_replace = data.aws_secretsmanager_secret_version.api.secret_string }`;
  const files = { ...aws.files, "main.tf": main, "stores.yaml": "stores: { aws: { type: aws } }" };
  const space = await workspace("adopted", { env: aws.env, files });
  const command = (...args) => certcanon(args, { cwd: space.folder, env: aws.env });
  const sync = () => command("sync", "-c", "certcanon.yaml");
  space.write({ "certcanon.yaml": (await command("init", "-c", "stores.yaml")).stdout });
  await sync();
  await space.apply();

  const older = issue("shop.example.test", issuing, { days: [-200, 100] });
  for (const [value, codes] of [
    [api(leaf, policy, issuing), []],
    [api(leaf), ["chain_incomplete"]],
    [api(older, issuing, policy), ["older_than_stored"]],
    ["<html>502 Bad Gateway</html>", ["no_material"]],
  ]) {
    await aws.put("tls/api", value);
    expect((await sync()).events("refused").map(({ code }) => code)).toEqual(codes);
    expect(await space.plan()).toBe(0);
  }

  await aws.put("tls/api", api(renewal, policy, issuing));
  expect(await space.plan()).toBe(0);
  expect((await sync()).events("written")).toMatchObject([{ reason: "rotated", changes: { key: "new" } }]);
  expect(await space.apply()).toMatch(/1 added, 0 changed, 1 destroyed/);
  await aws.put("tls/api", api(renewal, policy, issuing));
  await sync();
  expect(await space.plan()).toBe(0);
});
