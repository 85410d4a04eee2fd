import { join } from "node:path";
import { fakeAws } from "../../test/support/fakes/aws.ts";
import { put, scratch, site } from "../fleet.ts";
import { MAIN, node, sideBySide } from "../processes.ts";
import { report, reportGrowth } from "../report.ts";

/** An account in which every fifth secret is a certificate, and the scan of it. */
async function account(size) {
  const aws = await fakeAws();
  for (let number = 0; number < size; number++) {
    const login = JSON.stringify({ user: `service${number}`, password: `${number}`.padEnd(64, "x") });
    aws.put(`secret${number}`, number % 5 ? login : site(number / 5).json);
  }
  const config = `scan-${size}.yaml`;
  put(scratch, config, JSON.stringify({ stores: { aws: aws.config } }));

  async function scan() {
    aws.calls.length = 0;
    const run = await node(MAIN, "scan", "--json", "-c", join(scratch, config));
    if (JSON.parse(run.stdout).secrets.length !== size / 5) throw new Error("the scan missed certificates");
    return run;
  }
  const search = () => node(MAIN, "scan", "--key", "0".repeat(64), "-c", join(scratch, config));
  return { aws, scan, search };
}

export async function run() {
  const [few, many] = [await account(500), await account(5000)];
  const [small, large] = await sideBySide(3, few.scan, many.scan);
  const calls = many.aws.calls.length / 5000;
  const [smallSearch, largeSearch] = await sideBySide(1, few.search, many.search);
  await Promise.all([few.aws.stop(), many.aws.stop()]);

  report("scan, 5,000 AWS secrets", `${calls.toFixed(3)} calls a secret`, "at most 0.07", calls <= 0.07);
  report("scan, 5,000 AWS secrets", `${large.mb.toFixed(0)} MB`, "under 200", large.mb < 200);
  reportGrowth("scan, 5,000 beside 500", small, large);
  reportGrowth("scan --key, 5,000 beside 500", smallSearch, largeSearch);
}
