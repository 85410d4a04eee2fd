// The fixtures are real plans, recorded by the peer tests with UPDATE_PLAN_FIXTURES=1.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { reportAsJson, reportAsText } from "../../src/explain/report/report.ts";
import { explained, FIXTURES, fixture } from "./support.ts";

const EXPECTED = {
  "aws-unchanged": {},
  "aws-re-export": { cosmetic: 6 },
  "aws-rotation": { rotation: 4 },
  "azure-re-export": { cosmetic: 1 },
  "azure-rotation": { rotation: 1 },
  "azure-dynamic-block": { deferred_read: 1 },
  "google-re-export": { cosmetic: 2 },
  "google-rotation": { rotation: 2 },
  "google-depends-on": { deferred_read: 3 },
  "google-write-only": { rotation: 1, unknown: 1 },
  "temporal-rewrite": { cosmetic: 1 },
  "temporal-append": { rotation: 1 },
  "temporal-removal": { rotation: 1 },
  "terraform-re-signed-request": { cosmetic: 1 },
  "terraform-new-request": { rotation: 1 },
  "tofu-re-signed-request": { cosmetic: 1 },
  "tofu-new-request": { rotation: 1 },
  shapes: { cosmetic: 5, rotation: 2, deferred_read: 6, unknown: 6 },
};

test.each(readdirSync(FIXTURES).map((file) => file.replace(".json", "")))(
  "%s gets its verdicts, and no secret is printed",
  async (name) => {
    const explanation = await explained(fixture(name));
    const counts = {};
    for (const { verdict } of explanation.changes) counts[verdict] = (counts[verdict] ?? 0) + 1;
    expect(counts).toEqual(EXPECTED[name]);
    expect(reportAsText(explanation) + reportAsJson(explanation)).not.toMatch(
      /[A-Za-z0-9+/]{48}|BEGIN|gateway-password|hunter2/,
    );
  },
);

async function adviceOn(address, plan = fixture("shapes")) {
  const { verdict, details, fix } = (await explained(plan)).changes.find((change) => change.address === address);
  return [verdict, ...details, fix].join("\n");
}

test.each([
  [
    "terraform_data.direct",
    /pending in module.project.terraform_data.api\nIn data "tls_certificate" "by_depends_on", remove module.project from/,
  ],
  ["terraform_data.second_hand", /^deferred_read\ndata.tls_certificate.by_depends_on is not read/],
  ["terraform_data.unknown_argument", /its content refers to terraform_data.settings.id, whose value is not known/],
  [
    "terraform_data.read_through_local",
    /by_reference .* refers to terraform_data.path.input, whose resource has a change pending/,
  ],
  [
    'module.site[0].terraform_data.listener["https"]',
    /^deferred_read\nmodule.reader\["b.example"\][^\n]*\n[^\n]*\nIn module "reader", remove `depends_on/,
  ],
  [
    "module.reissue.terraform_data.reissued",
    /^unknown\n.*when module.reissue.tls_self_signed_cert.reissued gets new values/,
  ],
  ["terraform_data.of_a_read", /^deferred_read\ndata.tls_certificate.by_depends_on is not read.*\nIn data .*$/],
  ["tls_self_signed_cert.renamed", /^cosmetic\n.*\nother values change too, in subject \(forces replacement\)/],
  ["terraform_data.generated", /^unknown\n.*when tls_private_key.replaced gets new values/],
  ["terraform_data.generated_through_local", /^unknown\n.*does not say from which of tls_private_key.replaced/],
])("the advice on %s names its cause", async (address, advice) => {
  expect(await adviceOn(address)).toMatch(advice);
});

test("a deferred read elsewhere is not blamed for a value that does not refer to it", async () => {
  const plan = fixture("shapes");
  plan.configuration.root_module.resources.find(({ name }) => name === "direct").expressions.input = {};
  expect(await adviceOn("terraform_data.direct", plan)).toMatch(/^unknown\n.*no deferred read/);
});

test("a rename does not hide a deferred read", async () => {
  const plan = fixture("shapes");
  plan.resource_changes.find(({ name }) => name === "deleted").action_reason = "delete_because_no_resource_config";
  expect(await adviceOn("terraform_data.created[0]", plan)).toMatch(
    /^deferred_read\nterraform_data.deleted\[0\] is destroyed.*`moved`/s,
  );
});

test("a created resource fails no gate, even with a deferred read behind it", async () => {
  const { changes, deleted } = await explained(fixture("shapes"));
  expect(changes.map(({ address }) => address)).not.toContain("terraform_data.created[0]");
  expect(deleted).toEqual(["terraform_data.deleted[0]"]);
});
