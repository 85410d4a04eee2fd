import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { adoptReexportAndRotate, keptAs, REEXPORTED, SEEDED, takeOver } from "../estate/messy.ts";
import { realKubernetes, realVault } from "./support/stores.ts";

afterEach(() => vi.unstubAllEnvs());

const textOf = (fields) => fields.value ?? JSON.stringify(fields);

test("an estate on Vault is adopted, repaired and rotated, and a deleted secret is a row", async () => {
  const vault = await realVault();
  onTestFinished(vault.stop);
  await adoptReexportAndRotate({
    config: vault.config,
    env: vault.env,
    put: (name, value) => vault.put(name, keptAs.json(value)),
    read: async (name) => textOf(await vault.fields(name)),
  });

  for (const name of ["team/eu/gone", "team/eu/shop"]) await vault.put(name, SEEDED.crlf);
  await vault.block("team/eu/gone");
  const { stdout } = await takeOver({ vault: vault.config }, vault.env).run("scan", "--json", "vault:team");
  expect(JSON.parse(stdout).secrets).toMatchObject([
    { secret: "vault:team/eu/gone", problems: ["unreadable"], reasons: [expect.stringContaining("deleted")] },
    { secret: "vault:team/eu/shop", layout: "value: combined", problems: [] },
  ]);
});

test("the adopted bytes on Vault outlast more re-exports than Vault keeps versions by default", async () => {
  const vault = await realVault();
  onTestFinished(vault.stop);
  await vault.put("shop", SEEDED.crlf);
  const estate = takeOver({ vault: vault.config }, vault.env);
  await estate.init();
  await estate.sync();
  for (let round = 0; round < 12; round++) await vault.put("shop", REEXPORTED.crlf);
  expect(await estate.sync()).toMatchObject({ written: [{ reason: "restored" }], warnings: [] });
  expect(textOf(await vault.fields("shop"))).toBe(SEEDED.crlf);
});

test("on Kubernetes it is adopted and rotated, and a re-export is undone", async () => {
  const cluster = await realKubernetes();
  onTestFinished(cluster.stop);
  await adoptReexportAndRotate({
    config: cluster.config,
    // The values of a Secret are bytes, and do not nest.
    without: ["nested"],
    put: (name, value) => cluster.put(name, Buffer.isBuffer(value) ? { value } : value),
    async read(name) {
      if (name !== "binary") return textOf(await cluster.fields(name));
      return Buffer.from((await cluster.object(name)).data.value, "base64");
    },
  });
});
