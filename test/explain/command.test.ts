import { readFileSync } from "node:fs";
import { join } from "node:path";
import { zipSync } from "fflate";
import { expect, test } from "vitest";
import { explainPlan } from "../../src/explain/explain.ts";
import { parsePlan } from "../../src/explain/plan/plan.ts";
import { reportAsJson, reportAsText } from "../../src/explain/report/report.ts";
import { UsageError } from "../../src/model/errors.ts";
import { certcanon, scratch } from "../support/cli.ts";
import { crlf, issue } from "../support/pki.ts";
import { inProcess } from "../support/project.ts";
import { explained, explainFile, FIXTURES, fixture, planOf } from "./support.ts";

const leaf = issue("www.example.test");
const cosmetic = JSON.stringify(planOf({ key: leaf.keyPem }, { key: crlf(leaf.keyPem) }));

test("it exits 1 for a needless change, from standard input as JSON", async () => {
  const { status, stdout } = await certcanon(["explain", "--json", "-"], { input: cosmetic });
  expect(status).toBe(1);
  expect(JSON.parse(stdout).changes).toMatchObject([
    { address: "example.this", attribute: "key", verdict: "cosmetic", advice: expect.stringContaining("CRLF") },
  ]);
});

test("it exits 0 for a rotation, from a file as text", async () => {
  const { status, stdout } = await explainFile(fixture("google-rotation"));
  expect(status).toBe(0);
  expect(stdout).toMatch(/^google_compute_region_ssl_certificate.shop \(replace\)\n {2}certificate: rotation\n/);
  expect(stdout).toMatch(/\n2 changed attributes: 2 rotation.\n$/);
});

test("it exits 2 for a file that it cannot read", async () => {
  const { status, stderr } = await inProcess("explain", join(scratch(), "plan.json"));
  expect(status).toBe(2);
  expect(stderr).toContain("no such file");
});

test("it reads a plan that PowerShell saved as UTF-16", async () => {
  const text = readFileSync(`${FIXTURES}/aws-re-export.json`, "utf8");
  const plan = parsePlan(Buffer.from(`\uFEFF${crlf(text)}`, "utf16le"), "plan.json");
  expect((await explainPlan(plan)).changes).toHaveLength(6);
});

test.each([
  ["is a binary plan", zipSync({ tfplan: new Uint8Array(9) })],
  ["is the log that `terraform plan -json` prints", '{"@level":"info","type":"version"}\n{"@level":"info"}\n'],
  ["is a state", '{"format_version":"1.0","values":{}}'],
  ["is a state", '{"version":4,"lineage":"x","resources":[]}'],
  ["is JSON, but not a Terraform plan", "[]"],
  ["is not valid JSON", cosmetic.slice(0, -40)],
  ["is not JSON", leaf.keyPem],
  ["is nested more than 200", `{"resource_changes":${"[".repeat(20_000)}${"]".repeat(20_000)}}`],
  ["is empty", "\n"],
  ["is not laid out as a plan", '{"resource_changes":[{}]}'],
  ["is from a plan that failed", '{"resource_changes":[],"errored":true}'],
])("it says that a file %s, with the fix and none of its text", (cause, content) => {
  const parse = () => parsePlan(Buffer.from(content), "plan.json");
  expect(parse).toThrow(UsageError);
  expect(parse).toThrow(new RegExp(`^plan.json ${cause}[^\\n]{0,120}terraform show -json plan.out > plan.json$`));
});

test("names from a plan can neither move the cursor nor carry a key", async () => {
  const plan = planOf({ pem: leaf.pem }, { pem: issue("www\x1b[2J.example.test").pem });
  plan.resource_changes[0].address = `example.this[${JSON.stringify(leaf.keyPem)}]`;
  const explanation = await explained(plan);
  for (const report of [reportAsText(explanation), reportAsJson(explanation)]) {
    expect(report).toContain("(PEM text)");
    expect(report).not.toContain("\x1b");
    expect(report).not.toContain(leaf.keyPem.split("\n")[1]);
  }
});
