import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { run, scratch } from "../support/cli.ts";
import { MAJORS, usingNode } from "./node-versions.ts";

/** They compare with files in the repository, so two versions that pass write the same bytes. */
const GOLDEN = ["test/canon/golden.test.ts", "test/canon/pfx.test.ts", "test/formats/golden.test.ts"];

test.each(MAJORS)("Node %s writes the golden bytes", async (major) => {
  const report = join(scratch(), "report.json");
  const args = ["run", "--project=unit*", "--reporter=default", "--reporter=json", `--outputFile=${report}`];
  const env = await usingNode(major);
  const { status, stdout, stderr } = await run("node", ["node_modules/vitest/vitest.mjs", ...args, ...GOLDEN], {
    env,
  });
  expect(status, stdout + stderr).toBe(0);

  const { testResults, numPassedTests, numTotalTests } = JSON.parse(readFileSync(report, "utf8"));
  expect(testResults.map(({ name }) => relative(".", name))).toEqual(expect.arrayContaining(GOLDEN));
  expect(numPassedTests).toBe(numTotalTests);
});
