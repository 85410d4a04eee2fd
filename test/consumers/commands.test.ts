import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../support/cli.ts";
import { bundleFormat, newKey, pems } from "../support/pki.ts";
import { combined, inProcess, issuing, root, site } from "../support/project.ts";

const leaf = site(1, { key: newKey("p521") });
const run = (content, ...args) => inProcess(...args, scratch({ "site.pem": content }));

test("normalize prints what the consumer takes, and still no key", async () => {
  const { status, stdout } = await run(combined(leaf), "normalize", "--for", "aws-nlb");
  expect(stdout).toBe(pems(leaf, issuing));
  expect(status).toBe(0);
});

test("normalize takes the consumer's kind and defaults", async () => {
  expect((await run(pems(issuing, root), "normalize", "--for", "temporal")).stdout).toBe(bundleFormat(root, issuing));
  const source = combined(leaf) + root.pem;
  const { stdout } = await run(source, "normalize", "--format", "pfx", "--include-root");
  expect((await run(source, "normalize", "--for", "azure-application-gateway")).stdout).toBe(stdout);
});

test("normalize names each limit, and gives nothing that would be rejected", async () => {
  const out = join(scratch(), "out");
  for (const args of [[], ["--out", out], ["--check"]]) {
    const { status, stdout, stderr } = await run(combined(leaf), "normalize", "--for", "cloudfront", ...args);
    expect(stderr).toMatch(/^consumer_would_reject: Amazon CloudFront .* or EC P-256 or P-384, but .* has EC P-521\./);
    expect(stdout).toBe("");
    expect(status).toBe(1);
  }
  expect(existsSync(out)).toBe(false);
});

test("inspect gives each consumer's answer, and exits 1 unless all take the material", async () => {
  const args = ["inspect", "--for", "aws-nlb", "--for", "cloudfront", "--for", "azure-app-service"];
  const { status, stdout } = await run(combined(leaf), ...args);
  expect(stdout).toContain(
    "For aws-nlb it is within every limit.\nFor cloudfront it would be refused. consumer_would_reject: ",
  );
  expect(status).toBe(1);
  expect(JSON.parse((await run(combined(leaf), ...args, "--json")).stdout).consumers).toEqual([
    { consumer: "aws-nlb", accepted: true },
    {
      consumer: "cloudfront",
      accepted: false,
      code: "consumer_would_reject",
      message: expect.stringContaining("P-521"),
    },
    {
      consumer: "azure-app-service",
      accepted: false,
      code: "chain_incomplete",
      message: expect.stringContaining("root"),
    },
  ]);
  expect((await run(combined(leaf), "inspect", "--for", "aws-nlb")).status).toBe(0);
});

test.each([
  [["inspect", "--for", "aws-nbl"], 'Did you mean "aws-nlb"?'],
  [["normalize", "--for", "temporal", "--kind", "certificate"], "temporal takes kind bundle"],
  [["normalize", "--for", "aws-alb", "--for", "azure-front-door"], "aws-alb wants `format: json`"],
])("%j is wrong usage", async (args, message) => {
  const { status, stderr } = await run(combined(leaf), ...args);
  expect(stderr).toContain(message);
  expect(status).toBe(2);
});

test("without a key, inspect refuses, and normalize gives a format that has none", async () => {
  const { status, stdout } = await run(pems(leaf, issuing), "inspect", "--for", "aws-acm");
  expect(stdout).toContain("takes a leaf only with its private key");
  expect(status).toBe(1);
  expect((await run(pems(leaf, issuing), "normalize", "--for", "aws-acm", "--format", "fullchain")).stdout).toBe(
    pems(leaf, issuing),
  );
});
