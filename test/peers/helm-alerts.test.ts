import { expect, test } from "vitest";
import { stringify } from "yaml";
import { Metrics } from "../../src/report/metrics.ts";
import { notServed } from "../../src/report/problem.ts";
import { ProblemTracker } from "../../src/report/problem-tracker.ts";
import { scratch } from "../support/cli.ts";
import { render } from "./helm/chart.ts";
import { peer } from "./support/programs.ts";

const DAY = 86_400;
const JOB = 'namespace="pki", job="certs-certcanon"';
const CRONJOB = 'namespace="pki", cronjob="certs-certcanon"';

const rulesOf = async (mode) => (await render({ mode, prometheusRule: { enabled: true } })).one("PrometheusRule").spec;

// Prometheus's test clock starts at 0, takes a sample a minute, and is read after two hours.
const steady = (series, value) => ({ series, values: `${value}+0x120` });
const keepingTime = (series) => ({ series, values: "0+60x120" });
const SCRAPED = keepingTime(`certcanon_last_pass_timestamp_seconds{${JOB}}`);

/** `firing` lists all the alerts that fire, each as its name, one label, and its severity unless that is `warning`. */
async function expectAlerts(mode, series, label, firing) {
  const check = {
    expr: `count by (alertname, severity, ${label}) (ALERTS{alertstate="firing"})`,
    eval_time: "2h",
    exp_samples: firing.map(([name, value, severity = "warning"]) => ({
      labels: `{alertname="${name}", severity="${severity}", ${label}="${value}"}`,
      value: 1,
    })),
  };
  const tests = [{ interval: "1m", input_series: series, promql_expr_test: [check] }];
  const cwd = scratch({
    "rules.yaml": stringify(await rulesOf(mode)),
    "test.yaml": stringify({ rule_files: ["rules.yaml"], tests }),
  });
  const { status, stdout, stderr } = await peer("promtool", ["test", "rules", "test.yaml"], { cwd });
  expect(status, stdout + stderr).toBe(0);
}

test("the rules use only metrics that the daemon serves", async () => {
  const used = JSON.stringify(await rulesOf("deployment")).match(/certcanon_\w+/g);
  const served = new Metrics().registry.getMetricsAsArray().map(({ name }) => name);
  expect(served).toEqual(expect.arrayContaining(used));
});

/** What a replica serves after these events, as steady series. It goes through the daemon's own tracker and metrics. */
async function servedAfter(events, pod = "a") {
  const metrics = new Metrics();
  const tracker = new ProblemTracker({ now: () => 0, monotonic: () => 0 }, (event) => metrics.emit(event));
  for (const event of events) for (const sink of [metrics, tracker]) sink.emit(event);
  const samples = (await metrics.registry.metrics()).matchAll(/^(certcanon_(?:problem|cert|dest)\w*)\{(.*)\} (\S+)$/gm);
  return [...samples].map(([, name, labels, value]) => steady(`${name}{${JOB}, pod="${pod}", ${labels}}`, value));
}

/** The end of a run whose destination has a leaf that is valid over these days. */
function ran(sync, [from, to], { outcome = {}, ...result } = {}) {
  const stored = { isLeaf: true, sha256: `${to}`, notBefore: from * DAY * 1000, notAfter: to * DAY * 1000 };
  const destinations = [{ secret: `out:${sync}`, outcome: "unchanged", version: "1", stored, ...outcome }];
  return { type: "finished", result: { sync, destinations, warnings: [], ...result } };
}

const SOUND = [-10, 355];
const checked = (check, sync, problem) => ({
  type: "checked",
  check,
  sync,
  problems: [{ type: "warning", sync, ...problem }],
});

test("a certificate alerts when the log warns of it, unless a replica has seen it renewed", async () => {
  const series = [
    SCRAPED,
    ...(await servedAfter([
      ran("year-29-days-left", [-336, 29]),
      ran("year-31-days-left", [-334, 31]),
      ran("week-2-days-left", [-5, 2]),
      ran("week-3-days-left", [-4, 3]),
      ran("warned-early", [-300, 60], { warnBefore: "90d" }),
      ran("expired", [-100, -1]),
      ran("expires-between-passes", [-0.001, 0.01]),
      ran("renewed", [-360, 5]),
      ran("renewed-late", [-360, -1]),
    ])),
    ...(await servedAfter([ran("renewed", SOUND), ran("renewed-late", SOUND)], "b")),
  ];
  await expectAlerts("deployment", series, "sync", [
    ...["year-29-days-left", "week-2-days-left", "warned-early"].map((sync) => ["CertcanonCertificateExpiring", sync]),
    ...["expired", "expires-between-passes"].map((sync) => ["CertcanonCertificateExpired", sync, "critical"]),
  ]);
});

test("each problem raises one alert, which is critical only for an outage", async () => {
  const refusals = ["expired", "revoked", "key_denied", "key_mismatch"];
  const endpoint = (sync, state, leaf = undefined) =>
    checked("endpoints", sync, notServed(sync, { endpoint: { address: "a:443" }, state, ips: [{ leaf }] }, 0));
  const series = await servedAfter([
    ran("sound", SOUND),
    ran("revoked", SOUND, { warnings: [{ code: "revoked", message: "", secrets: ["out:revoked"] }] }),
    ran("denied", SOUND, { outcome: { hasDeniedKey: true } }),
    ran("torn", SOUND, { warnings: [{ code: "key_mismatch", message: "", secrets: ["out:torn"] }] }),
    ran("paused", SOUND, { warnings: [{ code: "paused", message: "" }] }),
    ran("down", SOUND, { outcome: { outcome: "failed", code: "store_error", message: "" } }),
    ...refusals.map((code) => ran(`kept-out-${code}`, SOUND, { outcome: { outcome: "refused", code, message: "" } })),
    endpoint("stale", "stale", { notAfter: 1 }),
    endpoint("stale-and-expired", "stale", { notAfter: -1 }),
    endpoint("unreachable", "unreachable"),
    checked("deliveries", "owed", { code: "delivery_owed", receiver: "nginx", message: "" }),
    checked("orphans", "orphan", { code: "orphaned", secrets: ["out:orphan"], message: "" }),
  ]);
  await expectAlerts("deployment", [SCRAPED, ...series], "sync", [
    ["CertcanonCertificateUnsafe", "revoked", "critical"],
    ["CertcanonCertificateUnsafe", "denied", "critical"],
    ["CertcanonCertificateUnsafe", "torn", "critical"],
    ["CertcanonProblem", "paused"],
    ["CertcanonDestinationRefused", "down"],
    ...refusals.map((code) => ["CertcanonDestinationRefused", `kept-out-${code}`]),
    ["CertcanonNotServed", "stale"],
    ["CertcanonNotServed", "stale-and-expired", "critical"],
    ["CertcanonNotServed", "unreachable", "critical"],
    ["CertcanonDeliveryOwed", "owed"],
    ["CertcanonProblem", "orphan"],
  ]);
});

test("a refusal alerts once it lasts, and only for this release", () => {
  const blocked = (job, sync) => `certcanon_destination_blocked{${job}, sync="${sync}", code="expired"}`;
  const series = [
    SCRAPED,
    steady(blocked(JOB, "lasting"), 1),
    { series: blocked(JOB, "brief"), values: "_x115 1+0x5" },
    steady(blocked('namespace="other", job="certs-certcanon"', "foreign"), 1),
  ];
  return expectAlerts("deployment", series, "sync", [["CertcanonDestinationRefused", "lasting"]]);
});

test("a delivery that was undone alerts at once and for an hour, also after a restart, unless it was only early", () => {
  const undone = (sync, values, code = "older_than_stored") => ({
    series: `certcanon_last_undo_timestamp_seconds{${JOB}, sync="${sync}", code="${code}"}`,
    values,
  });
  const series = [
    SCRAPED,
    undone("just-now", "_x119 7140 7140"),
    undone("before-a-restart", "_x70 4200+0x5"),
    undone("long-ago", "_x50 3000+0x70"),
    undone("early", "_x119 7140 7140", "not_yet_valid"),
  ];
  const alerts = ["just-now", "before-a-restart"].map((sync) => ["CertcanonWriteUndone", sync]);
  return expectAlerts("deployment", series, "sync", alerts);
});

test("a sync alerts when no replica has succeeded lately, but not just after a start", () => {
  const success = (sync, pod = "a") =>
    `certcanon_sync_last_success_timestamp_seconds{${JOB}, sync="${sync}", pod="${pod}"}`;
  const series = [
    SCRAPED,
    steady(success("stalled"), 600),
    steady(success("never"), 0),
    { series: success("starting"), values: "_x118 0 0 0" },
    steady(success("healthy"), 0),
    keepingTime(success("healthy", "b")),
  ];
  const alerts = ["stalled", "never"].map((sync) => ["CertcanonNoRecentSuccess", sync]);
  return expectAlerts("deployment", series, "sync", alerts);
});

test("an endpoint alerts once it lastingly serves another certificate, in the view of any replica", () => {
  const stale = (address, pod) =>
    `certcanon_problem{${JOB}, sync="shop", code="not_served", outage="false", address="${address}", pod="${pod}"}`;
  const series = [
    SCRAPED,
    steady(stale("stale:443", "b"), 1),
    { series: stale("brief:443", "a"), values: "_x115 1+0x5" },
  ];
  return expectAlerts("deployment", series, "address", [["CertcanonNotServed", "stale:443"]]);
});

test.each([
  [1, []],
  [0, [["CertcanonReloadFailed", "certs-certcanon"]]],
])("a replica whose last reload ended in %i alerts as %j", (value, alerts) => {
  const reload = (pod) => `certcanon_last_reload_successful{${JOB}, pod="${pod}"}`;
  return expectAlerts("deployment", [SCRAPED, steady(reload("a"), 1), steady(reload("b"), value)], "job", alerts);
});

test("a daemon that is not scraped alerts", () =>
  expectAlerts("deployment", [], "job", [["CertcanonDown", "certs-certcanon"]]));

const LAST_SUCCESS = `kube_cronjob_status_last_successful_time{${CRONJOB}}`;
test.each([
  ["succeeds", [keepingTime(LAST_SUCCESS)], 0],
  ["stopped succeeding", [steady(LAST_SUCCESS, 600)], 1],
  ["never succeeded", [], 1],
])("a CronJob that %s", (_, series, count) => {
  const alerts = Array(count).fill(["CertcanonNoRecentSuccess", "certs-certcanon"]);
  return expectAlerts("cronjob", [steady(`kube_cronjob_created{${CRONJOB}}`, 0), ...series], "cronjob", alerts);
});
