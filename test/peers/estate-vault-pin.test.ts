import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { REEXPORTED, SEEDED, takeOver } from "../estate/messy.ts";
import { peer } from "./support/programs.ts";
import { realVault } from "./support/stores.ts";

afterEach(() => vi.unstubAllEnvs());

test("the command that init proposes keeps a pin on Vault through many re-exports", async () => {
  const vault = await realVault();
  onTestFinished(vault.stop);
  await vault.put("shop", SEEDED.crlf);
  const estate = takeOver({ vault: vault.config }, vault.env);
  const { text } = await estate.init();
  const args = text
    .match(/vault (kv metadata .*)/)[1]
    .replace("MOUNT", "secret")
    .replace("NAME", "shop");
  const env = { VAULT_ADDR: vault.real.url, VAULT_TOKEN: vault.real.token };
  await peer("vault", args.split(" "), { env });

  for (let round = 0; round < 7; round++) {
    await vault.put("shop", REEXPORTED.crlf);
    expect(await estate.sync()).toMatchObject({ written: [{ reason: "restored" }], warnings: [] });
  }
});
