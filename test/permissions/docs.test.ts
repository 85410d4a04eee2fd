// `npx vitest run --project "unit*" test/permissions/docs.test.ts --update` makes the page's tables again.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { NEEDS, SERVICES, scopeOf } from "../../src/permissions/table.ts";

const PAGE = resolve("docs/permissions.md");
const START = "<!-- The rest is made from src/permissions/table.ts: see test/permissions/docs.test.ts. -->\n";

function sectionOf(service) {
  const rows = Object.entries(service.permissions).map(([key, row]) => {
    const scope = scopeOf(service, row);
    const purpose = row.optional ? `Optional: ${row.optional}` : row.for.map((need) => NEEDS[need]).join("; ");
    const condition = row.with ? `, with \`create.${row.with}\`` : "";
    const naming = row.by ? `, by ${row.by}` : "";
    return `| \`${key.split("#")[0]}\`${scope ? ` on ${scope}` : ""} | ${purpose}${condition}${naming} |\n`;
  });
  return `## ${service.title}\n\n| Grant${service.prefix && ` \`${service.prefix}\``} | For |\n|---|---|\n${rows.join("")}`;
}

test("the tables in the docs are those of the product", async () => {
  const [prose] = readFileSync(PAGE, "utf8").split(START);
  await expect([prose + START, ...Object.values(SERVICES).map(sectionOf)].join("\n")).toMatchFileSnapshot(PAGE);
});
