import { join } from "node:path";
import { expect } from "vitest";
import { certcanon, scratch } from "../../support/cli.ts";

export const DAEMON = { mode: "deployment" };
export const stores = {
  k8s: { type: "kubernetes" },
  web: { type: "kubernetes", namespace: "web", create: false },
  aws: { type: "aws" },
};
export const configOf = (sync, rest = {}) => ({
  stores,
  syncs: [{ name: "shop", from: "aws:raw", to: [{ secret: "aws:tls" }], ...sync }],
  ...rest,
});

export async function expectValid(configText) {
  const { status, stderr } = await certcanon(["validate", "-c", join(scratch({ "c.yaml": configText }), "c.yaml")]);
  expect(status, stderr).toBe(0);
}
