// moto forgets a label move when the next plain put comes, and leaves AWSCURRENT on two versions.
import { SecretsManager } from "@aws-sdk/client-secrets-manager";
import { afterAll, expect, test } from "vitest";
import { remoteProject, summary } from "../stores/passes.ts";
import { authority, bundleFormat } from "../support/pki.ts";
import { startMoto } from "./support/servers.ts";

const moto = await startMoto();
afterAll(moto.stop);
const client = new SecretsManager({ endpoint: moto.url });

test.each([
  ["labelled", { VersionStage: "AWSCURRENT" }],
  ["unlabelled", {}],
])(
  "each CA that a job appends after its %s read is repaired in place, and Terraform reads it",
  async (SecretId, jobReads) => {
    const [first, ...appended] = [1, 2, 3, 4].map((number) => authority(`Client CA ${number}`));
    const read = async (input) => (await client.getSecretValue({ SecretId, ...input })).SecretString;
    await client.createSecret({ Name: SecretId, SecretString: first.pem });
    // A second secret makes the pass start with a batch read.
    const bystander = `${SecretId}-bystander`;
    await client.createSecret({ Name: bystander, SecretString: first.pem });
    const { pass } = remoteProject(
      { aws: { config: { type: "aws", endpoint: moto.url } } },
      [SecretId, bystander].map((name) => ({
        name,
        kind: "bundle",
        from: [`aws:${name}`],
        to: [{ secret: `aws:${name}` }],
      })),
    );

    for (const [index, { pem }] of appended.entries()) {
      await client.putSecretValue({ SecretId, SecretString: `${await read(jobReads)}\n\n${pem.trimEnd()}` });
      expect(summary(await pass())).toMatchObject({ status: 0, written: 1 });
      expect(await read({ VersionStage: "AWSCURRENT" })).toBe(bundleFormat(first, ...appended.slice(0, index + 1)));
    }
    expect(summary(await pass())).toMatchObject({ status: 0, written: 0, unchanged: 2 });
  },
);
