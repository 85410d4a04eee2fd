import { S3 } from "@aws-sdk/client-s3";
import { afterAll, expect, test } from "vitest";
import { combined, project, site } from "../support/project.ts";
import { startMoto } from "./support/servers.ts";

const moto = await startMoto();
afterAll(moto.stop);

test("a key is found in S3's replaced, deleted and hidden objects, until their versions are destroyed", async () => {
  const [leaked, next] = [site(100), site(1)];
  const Bucket = "drops";
  const client = new S3({ endpoint: moto.url, forcePathStyle: true });
  const put = (Key, leaf) => client.putObject({ Bucket, Key, Body: Buffer.from(combined(leaf)) });
  await client.createBucket({ Bucket });
  await put("before-versioning.pem", leaked);
  await client.putBucketVersioning({ Bucket, VersioningConfiguration: { Status: "Enabled" } });
  for (const key of ["shop.pem", "old/gone.pem", ".hidden"]) await put(key, leaked);
  for (const key of ["shop.pem", "shop.pem.next", "before-versioning.pem"]) await put(key, next);
  await client.deleteObject({ Bucket, Key: "old/gone.pem" });

  const shop = project({}, {}, { s3: { type: "s3", bucket: Bucket, endpoint: moto.url } });
  const search = () => shop.run("scan", "--json", "--key", leaked.sha256, "s3");
  const { secrets } = JSON.parse((await search()).stdout);
  expect(secrets.map(({ secret, versions }) => [secret, ...versions.map(({ current }) => current)])).toEqual([
    ["s3:.hidden", true],
    ["s3:before-versioning.pem", false],
    ["s3:old/gone.pem", false],
    ["s3:shop.pem", false],
  ]);
  for (const { secret, versions } of secrets) {
    await client.deleteObject({ Bucket, Key: secret.slice("s3:".length), VersionId: versions[0].version });
  }
  expect((await search()).status).toBe(0);
});
