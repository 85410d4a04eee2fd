// `npx vitest run --project "unit*" test/consumers/docs.test.ts --update` makes the page's tables again.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { PROFILES } from "../../src/consumers/profiles.ts";

const PAGE = resolve("docs/consumers.md");
const START = "<!-- The rest is made from src/consumers/profiles.ts: see test/consumers/docs.test.ts. -->\n";

const code = (text) => `\`${text}\``;
const row = (...cells) => `| ${cells.join(" | ")} |\n`;
const table = (headings, rows) => `${row(...headings)}|${"---|".repeat(headings.length)}\n${rows.join("")}`;

function profileRow([name, { title, kind, defaults, terraform }]) {
  const settings = Object.entries(defaults).map(([option, value]) => code(`${option}: ${value}`));
  return row(code(name), title, code(kind), settings.join(", "), terraform?.resources.map(code).join(", ") ?? "none");
}

const limitRows = ([name, { limits }]) =>
  limits.map(({ rule, source }) => row(code(name), rule.takes, `[${source.split("/").at(-1)}](${source})`));

test("the tables in the docs are those of the profiles", async () => {
  const profiles = Object.entries(PROFILES);
  const [prose] = readFileSync(PAGE, "utf8").split(START);
  const tables = [
    "## Profiles\n",
    table(["`for`", "Consumer", "Kind", "Defaults", "Resources that `explain` checks"], profiles.map(profileRow)),
    "## Limits\n",
    table(["`for`", "It takes", "Source"], profiles.flatMap(limitRows)),
  ];
  await expect([prose + START, ...tables].join("\n")).toMatchFileSnapshot(PAGE);
});
