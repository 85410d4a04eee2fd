import { join } from "node:path";
import { authority, issue, pems } from "../../test/support/pki.ts";
import { put, scratch } from "../fleet.ts";
import { MAIN, node, sideBySide } from "../processes.ts";
import { reportGrowth } from "../report.ts";

const issuing = authority("Issuing CA", authority("Root"));
const valuesOf = (leaf) => ({ certificate_body: leaf.pem, certificate_chain: pems(issuing), private_key: leaf.keyPem });

function instance(mode, type, name, index, change, more = {}) {
  const address = `${mode === "data" ? "data." : ""}${type}.${name}[${JSON.stringify(index)}]`;
  return { address, mode, type, name, index, change, ...more };
}

/** Five resources for each site: a renewal, a rename's two halves, and a certificate with its deferred read behind a local. */
function resourcesOf(number) {
  const key = `site${number}`;
  const [before, after] = [-100, -1].map((day) =>
    valuesOf(issue(`${key}.example.test`, issuing, { days: [day, day + 365] })),
  );
  const certificate = (name, change) => instance("managed", "aws_acm_certificate", name, key, change);
  const unknown = { certificate_body: true, certificate_chain: true, private_key: true };
  const read = { actions: ["read"], after: {}, after_unknown: { secret_string: true } };
  return [
    certificate("renewed", { actions: ["update"], before, after }),
    certificate("old", { actions: ["delete"], before, after: null }),
    certificate("new", { actions: ["create"], before: null, after: before }),
    certificate("deferred", { actions: ["update"], before, after: {}, after_unknown: unknown }),
    instance("data", "aws_secretsmanager_secret_version", "tls", key, read, {
      action_reason: "read_because_dependency_pending",
    }),
  ];
}

function planOf(size) {
  const throughLocal = { references: ["local.tls", "each.key"] };
  const expressions = { certificate_body: throughLocal, certificate_chain: throughLocal, private_key: throughLocal };
  const plan = {
    format_version: "1.2",
    resource_changes: Array.from({ length: size / 5 }, (_, number) => resourcesOf(number)).flat(),
    relevant_attributes: ["data.aws_secretsmanager_secret_version.tls", "aws_acm_certificate.deferred"].map(
      (resource) => ({ resource, attribute: [] }),
    ),
    configuration: {
      root_module: {
        resources: [
          { address: "aws_acm_certificate.deferred", expressions },
          { address: "data.aws_secretsmanager_secret_version.tls" },
        ],
      },
    },
  };
  put(scratch, `plan-${size}.json`, JSON.stringify(plan));

  return async function explain() {
    const allow = ["--allow", "recreated", "--allow", "deferred_read"];
    const run = await node(MAIN, "explain", ...allow, join(scratch, `plan-${size}.json`));
    const sites = size / 5;
    const expected = `${sites} recreated (allowed), ${3 * sites} deferred_read (allowed), ${2 * sites} rotation.`;
    if (!run.stdout.includes(expected)) throw new Error(`wrong verdicts: ${run.stdout.slice(-200)}`);
    return run;
  };
}

export async function run() {
  const [small, large] = await sideBySide(3, planOf(500), planOf(5000));
  reportGrowth("explain, 5,000 resources beside 500", small, large);
}
