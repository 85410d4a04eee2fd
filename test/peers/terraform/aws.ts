import { ACM } from "@aws-sdk/client-acm";
import {
  CreateSecretCommand,
  GetSecretValueCommand,
  PutSecretValueCommand,
  SecretsManagerClient,
} from "@aws-sdk/client-secrets-manager";
import { onTestFinished } from "vitest";
import { startMoto } from "../support/servers.ts";

const OVERRIDE = `provider "aws" {
  access_key                  = "test"
  secret_key                  = "test"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}`;
export const AWS_PROVIDER = { "provider_override.tf": OVERRIDE };

/** Moto until the test ends, what points the aws provider at it, and another writer's access to its secrets. */
export async function startAws() {
  const { url, stop } = await startMoto();
  onTestFinished(stop);
  const credentials = { accessKeyId: "test", secretAccessKey: "test" };
  const client = new SecretsManagerClient({ endpoint: url, region: "us-east-1", credentials });
  return {
    url,
    env: { AWS_ENDPOINT_URL: url },
    files: AWS_PROVIDER,
    acm: new ACM({ endpoint: url, region: "us-east-1", credentials }),
    create: (Name, SecretString) => client.send(new CreateSecretCommand({ Name, SecretString })),
    put: (SecretId, SecretString) => client.send(new PutSecretValueCommand({ SecretId, SecretString })),
    get: (SecretId) => client.send(new GetSecretValueCommand({ SecretId, VersionStage: "AWSCURRENT" })),
    /** Two subnets of the default VPC. moto tells the service from the credential's scope, and checks no signature. */
    async subnetIds() {
      const headers = { authorization: "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/ec2/aws4_request" };
      const reply = await fetch(`${url}/?Action=DescribeSubnets&Version=2016-11-15`, { headers });
      return (await reply.text()).match(/(?<=<subnetId>)[^<]+/g).slice(0, 2);
    },
  };
}
