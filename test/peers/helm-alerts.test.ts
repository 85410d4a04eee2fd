import { expect, test } from "vitest";
import { stringify } from "yaml";
import { Metrics } from "../../src/report/metrics.ts";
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

/** `firing` lists all the alerts that fire, each as its name and one telling label. */
async function expectAlerts(mode, series, label, firing) {
  const check = {
    expr: `count by (alertname, ${label}) (ALERTS{alertstate="firing"})`,
    eval_time: "2h",
    exp_samples: firing.map(([name, value]) => ({ labels: `{alertname="${name}", ${label}="${value}"}`, value: 1 })),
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

test("a certificate alerts in the last fifth of its life, at most 30 days, unless a replica has seen it renewed", () => {
  const stored = (sync, from, to, pod = "a") =>
    Object.entries({ before: from, after: to }).map(([end, day]) =>
      steady(`certcanon_certificate_not_${end}_timestamp_seconds{${JOB}, sync="${sync}", pod="${pod}"}`, day * DAY),
    );
  const series = [
    stored("year-29-days-left", -336, 29),
    stored("year-31-days-left", -334, 31),
    stored("week-1-day-left", -6, 1),
    stored("week-2-days-left", -5, 2),
    stored("expired", -100, -1),
    stored("renewed", -360, 5),
    stored("renewed", 0, 365, "b"),
  ];
  const firing = ["year-29-days-left", "week-1-day-left", "expired"];
  const alerts = firing.map((sync) => ["CertcanonCertificateExpiring", sync]);
  return expectAlerts("deployment", [SCRAPED, ...series.flat()], "sync", alerts);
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
  const notServed = (address, pod = "a") =>
    `certcanon_endpoint_not_served{${JOB}, sync="shop", address="${address}", pod="${pod}"}`;
  const series = [
    SCRAPED,
    steady(notServed("stale:443"), 1),
    steady(notServed("stale:443", "b"), 0),
    steady(notServed("current:443"), 0),
    { series: notServed("brief:443"), values: "0+0x115 1+0x5" },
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
