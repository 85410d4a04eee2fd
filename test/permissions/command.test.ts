import { join } from "node:path";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { scratch } from "../support/cli.ts";
import { inProcess } from "../support/project.ts";

function configOf(stores, syncs, rest = {}) {
  const config = { stores: { drops: { type: "file", root: "drops", settleSeconds: 0 }, ...stores }, syncs, ...rest };
  const file = join(scratch({ "c.yaml": JSON.stringify(config), "drops/shop/a.pem": "" }), "c.yaml");
  return (command, ...args) => inProcess(command, "-c", file, ...args);
}
const to = (...secrets) => [{ name: "shop", from: "drops:shop", to: secrets.map((secret) => ({ secret })) }];

test("one certificate to three accounts in two regions gets a policy for each role, and one to assume them", async () => {
  const roles = ["111111111111", "222222222222", "333333333333"].map((id) => `arn:aws:iam::${id}:role/certcanon`);
  const stores = roles.flatMap((roleArn) =>
    ["us-east-1", "eu-west-1"].map((region) => ({ type: "aws", roleArn, region })),
  );
  const run = configOf(
    Object.fromEntries(stores.map((store, n) => [`s${n}`, store])),
    to(...stores.map((_, n) => `s${n}:tls/shop`)),
  );
  expect(JSON.parse((await run("permissions", "--store", "s3")).stdout)).toEqual({
    Version: "2012-10-17",
    Statement: [
      {
        Effect: "Allow",
        Action: ["CreateSecret", "GetSecretValue", "PutSecretValue"].map((name) => `secretsmanager:${name}`),
        Resource: ["arn:aws:secretsmanager:eu-west-1:222222222222:secret:tls/shop-??????"],
      },
    ],
  });
  const { Statement } = JSON.parse((await run("permissions", "--store", "sts")).stdout);
  expect(Statement).toEqual([{ Effect: "Allow", Action: ["sts:AssumeRole"], Resource: roles }]);
  const { stdout } = await run("permissions");
  expect(stdout).toContain(
    `# s2, s3: AWS Secrets Manager, for the role ${roles[1]}\n# Optional: secretsmanager:BatchGet`,
  );
  expect(stdout.match(/for the role/g)).toHaveLength(3);
  const merged = JSON.parse((await run("permissions", "--store", "s2", "--store", "s3")).stdout);
  expect(merged.Statement[0].Resource.map((arn) => arn.split(":")[3])).toEqual(["eu-west-1", "us-east-1"]);
  expect((await run("permissions", "--store", "s1", "--store", "s2")).stderr).toContain("assume different roles");
  expect(stdout).toContain("# drops: files\nread: shop\n");
});

test.each([
  ["1234abcd", "arn:aws-cn:kms:cn-north-1:*:key/1234abcd", undefined],
  [
    "alias/tls",
    "arn:aws-cn:kms:cn-north-1:*:key/*",
    { "ForAnyValue:StringEquals": { "kms:ResourceAliases": ["alias/tls"] } },
  ],
])("the KMS key %s is granted", async (kmsKeyId, resource, Condition) => {
  const run = configOf({ aws: { type: "aws", region: "cn-north-1", create: { kmsKeyId } } }, to("aws:shop"));
  const { Statement } = JSON.parse((await run("permissions", "--store", "aws")).stdout);
  expect(Statement.at(-1)).toEqual({
    Effect: "Allow",
    Action: ["kms:Decrypt", "kms:GenerateDataKey"],
    Resource: [resource],
    Condition,
  });
});

test("a command that only reads gets no write, and the default outbox and a stored token are covered", async () => {
  const notify = [{ type: "slack", url: "vault:chat#url" }];
  const run = configOf({ vault: { type: "vault", url: "https://vault.test" } }, to("vault:tls/shop"), { notify });
  const rule = (path, list) => `path "secret/data/${path}" {\n  capabilities = [${list}]\n}\n`;
  const written = '"create", "read", "update"';
  expect((await run("permissions", "--store", "vault")).stdout).toBe(
    [rule("chat", '"read"'), rule("tls/certcanon-outbox", written), rule("tls/shop", written)].join("\n"),
  );
  expect((await run("permissions", "--store", "vault", "--for", "status")).stdout).toBe(
    [rule("tls/certcanon-outbox", '"read"'), rule("tls/shop", '"read"')].join("\n"),
  );
  expect((await run("validate")).stdout).toContain("Its outbox is vault:tls/certcanon-outbox.");
});

test("names stay text in roles, and the outbox of a fan-out is in our own namespace", async () => {
  const notify = [{ type: "command", run: ["true"] }];
  const run = configOf({ k8s: { type: "kubernetes", namespace: ["no", "123"] } }, to("k8s:*/on"), { notify });
  const { stdout } = await run("permissions", "--store", "k8s", "--for", "sync");
  const roles = parseAllDocuments(stdout, { version: "1.1" }).map((document) => document.toJS());
  expect(roles.map(({ metadata, rules }) => [metadata.namespace, rules[0].resourceNames])).toEqual([
    ["no", ["on"]],
    ["123", ["on"]],
    [undefined, ["certcanon-outbox"]],
  ]);
});

test.each([
  [["permissions", "--store", "asw"], 'no store is named "asw". Did you mean "aws"?'],
  [["permissions", "--store", "drops"], "has no policy of its own"],
  [["permissions", "--store", "spare"], "nothing uses it"],
  [["permissions", "--for", "dance"], "Give one of sync, run"],
  [["validate", "--for", "sync"], "Add --online"],
])("%j is a usage error", async (args, message) => {
  const { status, stdout, stderr } = await configOf(
    { aws: { type: "aws" }, spare: { type: "aws" } },
    to("aws:shop"),
  )(...args);
  expect([status, stdout, stderr]).toEqual([2, "", expect.stringContaining(message)]);
});

test("validate --online names a source that does not exist", async () => {
  const syncs = ["shop", "blog"].map((name) => ({ name, from: `drops:${name}`, to: [{ secret: `out:${name}` }] }));
  const { status, stdout, stderr } = await configOf({ out: { type: "file", root: "out" } }, syncs)(
    "validate",
    "--online",
  );
  expect([status, stderr]).toEqual([
    1,
    "error: drops:blog does not exist. Deliver it, or correct its name in the config.\n",
  ]);
  expect(stdout).toContain('store "out" cannot be asked about writes');
});

test("validate finds patterns that would copy each other's output without end", async () => {
  const syncs = ["a", "b"].map((one) => ({
    name: `${one}-{name}`,
    from: "drops:{name}.pem",
    to: [{ secret: `drops:{name}-${one}.pem` }],
  }));
  const { status, stderr } = await configOf({}, syncs)("validate");
  expect([status, stderr]).toEqual([2, expect.stringContaining("match each other's output")]);
});

test("an overlap on Google needs the times of versions", async () => {
  const granted = async (more) => {
    const run = configOf({ gcp: { type: "gcp", project: "demo" } }, [{ ...to("gcp:ca")[0], kind: "bundle", ...more }]);
    return JSON.parse((await run("permissions", "--store", "gcp")).stdout).includedPermissions;
  };
  expect(await granted({ overlapHours: 1 })).toContain("secretmanager.versions.list");
  expect(await granted({})).not.toContain("secretmanager.versions.list");
});
