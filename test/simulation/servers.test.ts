// The simulation's Vault and Kubernetes servers meet the contracts that the peer tests ask of the real ones.
import { afterAll, describe } from "vitest";
import { faultContract, storeContract } from "../stores/contract.ts";
import { versionContract } from "../stores/version-contract.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { fakeVault } from "../support/fakes/vault.ts";

const vault = await fakeVault();
const cluster = await fakeKubernetes();
Object.assign(process.env, vault.env);
afterAll(() => Promise.all([vault.stop(), cluster.stop()]));

describe("Vault", () => {
  storeContract(() => vault);
  versionContract(() => vault, {
    permissions: { remove: '"update" on secret/destroy/', hold: '"patch" on secret/metadata/' },
  });
  faultContract(() => vault, { permissions: { read: '"read" on secret/data/', write: '"update"', list: '"list"' } });
});

describe("Kubernetes", () => {
  storeContract(() => cluster, { history: false });
  faultContract(() => cluster, { permissions: { read: '"get"', write: '"update"', list: '"list"' } });
});
