// The printed policies of AWS, Google and Azure, against the strict servers that enforce them.
import { describe, expect, onTestFinished, test } from "vitest";
import { fakeAcm } from "../support/fakes/acm.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeAzureCertificates } from "../support/fakes/azure-certificates.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { fakeGcpCertificates } from "../support/fakes/gcp-certificates.ts";
import { iamAllows } from "../support/fakes/policy.ts";
import { relay } from "../support/fakes/relay.ts";
import {
  expectLeast,
  first,
  OPERATOR_WORK,
  projectOf,
  second,
  secretsConfig,
  secretsWork,
} from "./permissions/least.ts";
import { startMoto } from "./support/servers.ts";

/** Each takes a document apart into single grants, and puts some together again. */
const IAM = {
  split: ({ Statement }) =>
    Statement.flatMap((one) =>
      one.Action.flatMap((Action) => one.Resource.map((Resource) => ({ ...one, Action, Resource }))),
    ),
  join: (Statement) => ({ Statement }),
};
const GOOGLE = { split: (role) => role.includedPermissions, join: (includedPermissions) => ({ includedPermissions }) };
const AZURE = { split: (role) => role.DataActions, join: (DataActions) => ({ DataActions }) };

async function started(fake) {
  const server = await fake();
  onTestFinished(server.stop);
  Object.assign(process.env, server.env);
  return server;
}

describe.each([
  ["AWS", fakeAws, IAM, { create: { tags: { team: "edge" }, locations: ["eu-west-1"] } }],
  ["Google", fakeGcp, GOOGLE, {}],
  ["Key Vault", fakeAzure, AZURE, {}],
])("%s secrets", (_, fake, form, options) => {
  const configOf = (server) => secretsConfig({ ...server.config, ...options }, "tls-");
  const putIn = (server) => (name, json) => server.put(`tls-${name}`, json);

  test("a pass needs all of its policy, and no more", async () => {
    const server = await started(fake);
    const grants = form.split(JSON.parse(await projectOf(configOf(server)).printed()));
    await expectLeast(grants, (some) => {
      server.reset();
      server.policy = form.join(some);
      return secretsWork(projectOf(configOf(server)), putIn(server));
    });
  });

  test.each(Object.keys(OPERATOR_WORK))("%s works under its policy", async (command) => {
    const server = await started(fake);
    const project = projectOf(configOf(server));
    await secretsWork(project, putIn(server));
    server.policy = JSON.parse(await project.printed(command));
    for (const args of OPERATOR_WORK[command]) await project.must(0, ...args);
  });
});

describe.each([
  ["ACM", fakeAcm, IAM],
  ["Certificate Manager", fakeGcpCertificates, GOOGLE],
  ["Key Vault", fakeAzureCertificates, AZURE],
])("%s certificates", (_, fake, form) => {
  const configOf = ({ config }) => ({
    stores: { cloud: config },
    syncs: [{ name: "shop", from: "drops:shop", to: [{ secret: "cloud:shop" }, { secret: "out:shop" }] }],
  });
  async function renew(project) {
    await project.must(0, "sync");
    project.drop(second);
    await project.must(0, "sync");
    await project.must(0, "sync");
  }

  test("a pass needs all of its policy, and no more", async () => {
    const server = await started(fake);
    const grants = form.split(JSON.parse(await projectOf(configOf(server)).printed()));
    await expectLeast(grants, (some) => {
      server.reset();
      server.put("another", { certificate: first.pem, chain: "", privateKey: first.keyPem });
      server.policy = form.join(some);
      return renew(projectOf(configOf(server)));
    });
  });

  test("rollback works under its policy", async () => {
    const server = await started(fake);
    const project = projectOf(configOf(server));
    await renew(project);
    server.policy = JSON.parse(await project.printed("rollback"));
    await project.must(0, "rollback", "--only", "shop");
  });
});

test("S3 sources in an assumed role need all of both policies, and no more", async () => {
  const moto = await started(startMoto);
  const roleArn = "arn:aws:iam::123456789012:role/drops";
  function classify({ url }, body) {
    const { pathname } = new URL(url, moto.url);
    const form = new URLSearchParams(`${body}`);
    if (form.get("Action") === "AssumeRole") return { action: "sts:AssumeRole", resource: form.get("RoleArn") };
    const resource = `arn:aws:s3:::${pathname.replace(/^\/|\/$/g, "")}`;
    return { action: resource.includes("/") ? "s3:GetObject" : "s3:ListBucket", resource };
  }
  const front = await started(() => relay(moto.url, { classify }));
  for (const path of ["", "/folder/site.pem", "/single.pem"]) {
    await fetch(`${moto.url}/drops${path}`, { method: "PUT", body: path ? first.drop : undefined });
  }
  const config = {
    stores: { cloud: { type: "s3", bucket: "drops", endpoint: front.url, roleArn, settleSeconds: 0 } },
    syncs: ["folder", "single.pem"].map((name) => ({ name, from: `cloud:${name}`, to: [{ secret: `out:${name}` }] })),
  };
  const project = projectOf(config);
  const documents = [await project.printed(), (await project.run("permissions", "--store", "sts")).stdout];
  // Offline, nothing shows whether a source is a folder, so each gets both forms.
  const otherForms = ["arn:aws:s3:::drops/single.pem/*", "arn:aws:s3:::drops/folder"];
  const grants = documents.flatMap((text) => IAM.split(JSON.parse(text)));
  expect(grants.map(({ Resource }) => Resource)).toEqual(expect.arrayContaining(otherForms));
  await expectLeast(
    grants.filter(({ Resource }) => !otherForms.includes(Resource)),
    (some) => {
      front.before = ({ action, resource }) => (iamAllows(IAM.join(some), action, resource) ? undefined : "deny");
      return projectOf(config).must(0, "sync");
    },
  );
});

test("validate --online names what Google would deny, and says that AWS cannot be asked", async () => {
  const [gcp, aws] = [await started(fakeGcp), await started(fakeAws)];
  const to = [{ secret: "cloud:shop" }, { secret: "aws:shop" }];
  const project = projectOf({
    stores: { cloud: gcp.config, aws: aws.config },
    syncs: [{ name: "shop", from: "drops:shop", to }],
  });
  await project.must(0, "sync");
  gcp.policy = JSON.parse(await project.printed());
  const allowed = await project.run("validate", "--online");
  expect(allowed.stdout).toContain('store "aws" cannot be asked whether it allows secretsmanager:PutSecretValue');
  expect(allowed.status).toBe(0);

  gcp.policy = GOOGLE.join(["secretmanager.versions.access", "secretmanager.secrets.get"]);
  aws.policy = IAM.join([]);
  gcp.calls = [];
  const { status, stderr } = await project.run("validate", "--online");
  expect(stderr).toContain("cloud:shop: grant secretmanager.versions.add.");
  expect(stderr).toMatch(/aws:shop: .*secretsmanager:GetSecretValue/);
  expect([status, gcp.writes()]).toEqual([1, []]);
});
