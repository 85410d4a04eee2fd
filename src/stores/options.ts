// The options that several kinds of store have.
import * as z from "zod";

export const text = z.string().min(1);
export const url = z.url({ protocol: /^https?$/ });
export const tags = z.record(z.string(), z.string());
export const timeoutSeconds = z.number().positive().max(600).default(15).describe("The deadline of each call.");
export const settleSeconds = z
  .number()
  .min(0)
  .max(3600)
  .default(2)
  .describe("How long a drop must be still before it is read.");
export const caFile = text.optional().describe("A PEM file with the private CA that signed the server's certificate.");

export const grpcAddress = text.refine(
  (address) =>
    /^(https?:\/\/)?[^/\s]+\/?$/.test(address) && URL.canParse(`https://${address.replace(/^\w+:\/\//, "")}`),
  "expected HOST:PORT or a URL with no path",
);

export const creating = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z
    .union([z.boolean(), z.strictObject(shape)])
    .default(true)
    .describe("false forbids creating secrets; an object sets up new ones.");

export const awsAccess = {
  region: text.optional(),
  endpoint: url.optional(),
  roleArn: text.optional(),
  externalId: text.optional(),
  timeoutSeconds,
};

export type AwsAccess = z.infer<z.ZodObject<typeof awsAccess>>;
