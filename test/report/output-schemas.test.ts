import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { OUTPUT_SCHEMAS, toPublishedSchema } from "../../scripts/output-schemas.ts";
import { scratch } from "../support/cli.ts";
import { tlsSite } from "../support/fakes/tls-site.ts";
import { authority, issue, jsonFormat, newKey, pems, request } from "../support/pki.ts";
import { combined, inProcess, issuing, project, root, site } from "../support/project.ts";

const [first, second] = [site(100), site(5)];
const syncOf = (name, more = {}) => ({ name, from: `drops:${name}`, to: [{ secret: `store:${name}` }], ...more });
const bundle = syncOf("ca", { kind: "bundle", overlapHours: 2 });

/** Each field's path in a value, such as `.problems.code`. Null and undefined fields do not count. */
function fieldsIn(value, path = "") {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsIn(item, path));
  if (value === null) return [];
  const inner = typeof value === "object" ? Object.entries(value) : [];
  return [path, ...inner.flatMap(([key, field]) => fieldsIn(field, `${path}.${key}`))];
}

/** The same for the fields that a JSON Schema describes. */
function fieldsOf({ properties, items, anyOf, type }, path = "") {
  if (anyOf || items) return (anyOf ?? [items]).flatMap((one) => fieldsOf(one, path));
  const inner = Object.entries(properties ?? {}).flatMap(([key, field]) => fieldsOf(field, `${path}.${key}`));
  return type === "null" ? [] : [path, ...inner];
}

/** The outputs fit the schema with no field to spare, and between them have every field of it but those `unseen`. */
function expectSchemaOf(command, runs, unseen = []) {
  const outputs = runs.map(({ stdout, stderr }) => JSON.parse(stdout || stderr));
  for (const output of outputs) expect(OUTPUT_SCHEMAS[command].safeParse(output).error).toBeUndefined();
  const published = JSON.parse(readFileSync(`config/schemas/${command}.json`, "utf8"));
  expect(published, "run `npm run schema`").toEqual(toPublishedSchema(command));
  const seen = new Set(fieldsIn(outputs));
  expect([...new Set(fieldsOf(published))].filter((field) => !seen.has(field))).toEqual(unseen);
}

test("every command with --json has a schema", async () => {
  const commands = [...(await inProcess("--help")).stdout.split("Commands:")[1].matchAll(/^ {2}([a-z]+) \[opt/gm)];
  const withJson = [];
  for (const [, name] of commands) if ((await inProcess(name, "--help")).stdout.includes("--json")) withJson.push(name);
  expect(withJson.map((name) => `${name}.json`).sort()).toEqual(readdirSync("config/schemas").sort());
});

test("status and verify", async () => {
  const { address } = await tlsSite([second, issuing]);
  const lapsed = authority("Lapsed CA", root, { days: [-900, -2] });
  const orphan = issue("old.example.test", lapsed);
  const serves = [{ address, graceMinutes: 0 }];
  const pattern = {
    name: "{name}",
    from: "drops:sites/{name}",
    to: [{ secret: "store:sites/{name}" }],
    optional: true,
  };
  const syncs = [
    { serves },
    bundle,
    syncOf("lost", { serves }),
    syncOf("bare"),
    syncOf("old", { kind: "bundle" }),
    pattern,
    {
      ...pattern,
      name: "ca-{name}",
      kind: "bundle",
      from: "drops:bundles/{name}",
      to: [{ secret: "store:bundles/{name}" }],
    },
  ];
  const files = {
    "drops/ca": root.pem,
    "drops/old": pems(root, lapsed),
    "store/bundles/gone": root.pem,
    "store/sites/gone": jsonFormat(orphan, lapsed),
  };
  const shop = project(syncs, files).drop(combined(first));
  await shop.sync();
  const next = authority("Next Root");
  await shop.put({ "drops/ca": next.pem }).sync();
  const runs = [await shop.put({ "drops/bare": first.pem + first.keyPem }).run("status", "--json")];
  expectSchemaOf("verify", [await shop.run("verify", "--json")]);

  const alone = project(bundle, { "drops/ca": root.pem });
  await alone.writes();
  alone.configure(bundle, { notify: [{ type: "command", run: ["false"] }] });
  await alone.put({ "drops/ca": next.pem }).sync();
  runs.push(await alone.run("status", "--json"));
  // Copies in namespaces need a cluster.
  expectSchemaOf("status", runs, [".leftCopies", ".leftCopies.sync", ".leftCopies.secret"]);
});

test("history", async () => {
  const otherCa = authority("Other CA", authority("Other Root"));
  const other = issue("www.example.test", otherCa, {
    key: newKey("ed25519"),
    days: [-1, 90],
    names: ["www.example.test", "b.test"],
    usages: ["server"],
    organization: "Shop",
  });
  const syncs = [{}, syncOf("ca", { kind: "bundle", allow: ["ca_in_use"] }), syncOf("folder")];
  const shop = project(syncs, { "drops/ca": pems(root, issuing), "store/folder/file": "" }).drop(combined(first));
  await shop.writes("--only", "shop", "--only", "ca", "--force");
  await shop.drop(combined(site(2, { key: newKey("p384") }))).writes("--only", "shop", "--force");
  await shop
    .put({ "drops/ca": pems(root, otherCa) })
    .drop(pems(other, otherCa) + other.keyPem)
    .writes("--only", "shop", "--only", "ca", "--force");
  shop.put({ "store/shop": first.pem.slice(0, 200) });
  const runs = await Promise.all(["shop", "ca", "folder"].map((name) => shop.run("history", "--only", name, "--json")));
  expectSchemaOf("history", runs);
});

test("scan and inspect", async () => {
  const leaf = site(400, { issuerUrl: "http://ca.example.test/issuing.der" });
  const shop = project({}, { "store/shop": combined(leaf), "request.pem": request("a.example.test").pem });
  expectSchemaOf("scan", [await shop.run("scan", "--json"), await shop.run("scan", "--json", "--key", leaf.sha256)]);
  expectSchemaOf("inspect", [
    await shop.run("inspect", "--json", "store:shop"),
    await inProcess("inspect", "--json", "--for", "aws-acm", shop.path("request.pem")),
  ]);
});

test("explain", async () => {
  const plans = readdirSync("test/fixtures/plans").filter((name) => name.endsWith(".json"));
  const runs = await Promise.all(plans.map((name) => inProcess("explain", "--json", `test/fixtures/plans/${name}`)));
  const change = { actions: ["create"], before: null, after: { certificate_body: first.pem } };
  const resource = {
    address: "aws_acm_certificate.new",
    mode: "managed",
    type: "aws_acm_certificate",
    name: "new",
    change,
  };
  const plan = JSON.stringify({ format_version: "1.2", resource_changes: [resource] });
  runs.push(await inProcess("explain", "--json", `${scratch({ "plan.json": plan })}/plan.json`));
  expectSchemaOf("explain", runs);
});
