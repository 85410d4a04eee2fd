// The Grafana dashboard's queries, against a real Prometheus that scrapes the real daemon.
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { certcanon, scratch } from "../support/cli.ts";
import { EVERY_SECOND, eventually, startDaemon } from "../support/daemon.ts";
import { tlsSite } from "../support/fakes/tls-site.ts";
import { jsonFormat } from "../support/pki.ts";
import { combined, issuing, site } from "../support/project.ts";
import { freePort, serve } from "./support/programs.ts";

const { panels, templating } = JSON.parse(readFileSync("deploy/grafana/certcanon.json", "utf8"));

/** Fills in Grafana's variables, with "All" chosen. */
const filled = (query) => query.replaceAll("$__rate_interval", "1m").replace(/\$(job|sync)/g, ".*");

async function prometheusScraping(daemon) {
  const job = {
    job_name: "certcanon",
    scrape_interval: "500ms",
    static_configs: [{ targets: [new URL(daemon.url).host] }],
  };
  const cwd = scratch({ "prometheus.yml": JSON.stringify({ scrape_configs: [job] }) });
  const address = `127.0.0.1:${await freePort()}`;
  const args = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=${address}`];
  onTestFinished(await serve("prometheus", args, async () => (await fetch(`http://${address}/-/ready`)).ok, { cwd }));
  return async (path, parameters) => {
    const reply = await (await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
    expect(reply.error).toBeUndefined();
    return reply.data;
  };
}

test("every query has data, and the problems are those that status shows", async () => {
  const { address } = await tlsSite([site(200), issuing]);
  const syncOf = (name, more = {}) => ({ name, from: `drops:${name}`, to: [{ secret: `out:${name}` }], ...more });
  const ended = site(400);
  const syncs = [
    syncOf("stale", { serves: [{ address, graceMinutes: 0 }] }),
    ...["soon", "ended", "lost"].map((name) => syncOf(name)),
  ];
  const files = {
    "drops/stale": combined(site()),
    "drops/soon": combined(site(360)),
    "drops/ended": combined(ended),
    "out/ended": jsonFormat(ended, issuing),
  };
  const daemon = await startDaemon({ schedule: EVERY_SECOND, syncs }, { files });
  await daemon.logged("warning", { code: "not_served" });
  await daemon.post("job");
  const ask = await prometheusScraping(daemon);

  const results = {};
  for (const { title, targets } of panels) {
    for (const { expr } of targets) {
      await eventually(async () => {
        results[title] = (await ask("query", { query: filled(expr) })).result;
        expect(
          results[title].filter(({ value }) => value[1] !== "NaN"),
          title,
        ).not.toEqual([]);
      });
    }
  }
  const numbers = ["Outages", "Errors", "Warnings", "Config"].map((title) => Number(results[title][0].value[1]));
  expect(numbers).toEqual([1, 3, 1, 1]);

  const { stdout } = await certcanon(["status", "--json", "-c", `${daemon.folder}/certcanon.yaml`]);
  const named = ({ sync, code, severity, secret, address }) => `${sync} ${code} ${severity} ${secret ?? address}`;
  const shown = JSON.parse(stdout).problems.map(named).sort();
  expect(results.Problems.map(({ metric }) => named(metric)).sort()).toEqual(shown);
  expect(
    daemon.lines
      .filter(({ severity }) => severity)
      .map(named)
      .sort(),
  ).toEqual(shown);

  const choices = [];
  for (const { query } of templating.list.filter(({ type }) => type === "query")) {
    const [, series, label] = filled(query).match(/^label_values\((.+), (\w+)\)$/);
    choices.push(await ask(`label/${label}/values`, { "match[]": series }));
  }
  expect(choices).toEqual([["certcanon"], ["ended", "soon", "stale"]]);
});
