import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { FAILURE_CODES, REFUSAL_CODES, WARNING_CODES } from "../src/model/codes.ts";
import { LOG_EVENTS } from "../src/report/log-record.ts";

const read = (path) => readFileSync(path, "utf8");
const filesUnder = (folder, ending) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));
const matchesIn = (paths, pattern) =>
  new Set(paths.flatMap((path) => [...read(path).matchAll(pattern)].map(([, found]) => found)));

test("troubleshooting has a cause and a fix for every code, and for no other", () => {
  const documented = matchesIn(["docs/troubleshooting.md"], /^\| `(\w+)` +\| [^|]+ \| [^|]+ \|$/gm);
  expect(documented).toEqual(new Set([...REFUSAL_CODES, ...FAILURE_CODES, ...WARNING_CODES]));
});

test("the page on logs has a row for every event, and for no other", () => {
  const rows = [...matchesIn(["docs/monitoring.md"], /^\| (`\w+`(?:, `\w+`)*) \| (?:debug|info|warn|error) \|/gm)];
  expect(new Set(rows.join().match(/\w+/g))).toEqual(new Set(LOG_EVENTS));
});

test.each([
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  "SECURITY.md",
  ...filesUnder("docs", ".md"),
  ...filesUnder("deploy", ".md"),
])("the links in %s lead somewhere", (page) => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const paths = new Set(
    readdirSync(".").flatMap((top) =>
      /^(docs|deploy|config|src|test|scripts|bench)$/.test(top) ? [top, ...filesUnder(top, "")] : top,
    ),
  );
  for (const link of matchesIn([page], /\]\((?!https?:)([^)]+)\)/g)) {
    const [file, anchor] = link.split("#");
    const target = file ? join(dirname(page), file).replace(/\/$/, "") : page;
    expect(paths, link).toContain(target);
    if (anchor) expect([...matchesIn([target], /^#+ (.+)$/gm)].map(anchorOf), link).toContain(anchor);
  }
});

test("the manual names every config key", () => {
  const keys = new Set();
  JSON.parse(read("config/certcanon.schema.json"), (name, value) => {
    if (name === "properties") for (const key of Object.keys(value)) keys.add(key);
    return value;
  });
  const pages = filesUnder("docs", ".md").filter((path) => !path.includes("contributing"));
  const manual = pages.map(read).join();
  expect(keys).toContain("overlapHours");
  expect([...keys].filter((key) => !new RegExp(`\`${key}\`|\\b${key}:`).test(manual))).toEqual([]);
});

test("the page on monitoring names every alert of the chart, and no other", () => {
  const ALERT = /\b(Certcanon[A-Z]\w+)/g;
  const rules = "deploy/helm/certcanon/templates/prometheusrule.yaml";
  expect(matchesIn(["docs/monitoring.md"], ALERT)).toEqual(matchesIn([rules], ALERT));
});
