// The stores that schedules run against, and the outsiders' way into each.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fakeAcm } from "../support/fakes/acm.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeAzureCertificates } from "../support/fakes/azure-certificates.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { fakeGcpCertificates } from "../support/fakes/gcp-certificates.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { fakeVault } from "../support/fakes/vault.ts";
import { fakeReceiver } from "./receiver.ts";
import { forgetDaemons } from "./runtime/network.ts";
import { timeline } from "./runtime/time.ts";
import { HOSTS, isStoreOfFields, lacksSwap, SERVICES } from "./stores.ts";

/** The replicas share every store but `drops`, a folder of which each host has its own copy. */
export async function startWorld() {
  const root = mkdtempSync(join(tmpdir(), "certcanon-simulation-"));
  process.once("exit", () => rmSync(root, { recursive: true, force: true }));
  const servers = {
    aws: await fakeAws(),
    acm: await fakeAcm(),
    keyvault: await fakeAzureCertificates({ tls: false }),
    certmanager: await fakeGcpCertificates(),
    receiver: await fakeReceiver(),
    gcp: await fakeGcp(),
    azure: await fakeAzure({ tls: false }),
    vault: await fakeVault(),
    kubernetes: await fakeKubernetes(),
    cluster: await fakeKubernetes(),
  };
  servers.cluster.config.namespace = "*";
  for (const { env } of Object.values(servers)) Object.assign(process.env, env);
  const file = folderStore(join(root, "shared"));
  const drops = Object.fromEntries(HOSTS.map((host) => [host, folderStore(join(root, host))]));
  const stores = { ...servers, file };
  const configFile = join(root, "certcanon.yaml");
  let configText = "";

  return {
    servers,
    storesOf: (host) => ({ ...stores, drops: drops[host] }),
    configFile,
    putConfig(text) {
      if (text !== configText) writeFileSync(configFile, text);
      configText = text;
    },

    /** A secret's value is text, with one character for each byte. A secret of fields is their JSON. */
    stateOf({ store, name }) {
      if (SERVICES.includes(store)) return stateOfImports(importsInto(store, servers[store], name));
      const version = stores[store].currentVersion(name);
      if (!isStoreOfFields(store)) return { version, value: stores[store].current(name) };
      const fields = stores[store].fields(name);
      const texts = Object.entries(fields ?? {}).map(([field, value]) => [field, value.toString("latin1")]);
      return { version, value: fields && JSON.stringify(Object.fromEntries(texts)) };
    },

    /** Takes a value as `stateOf` gives it. */
    put({ store, name }, value) {
      if (!isStoreOfFields(store)) return stores[store].put(name, value);
      const fields = Object.entries(JSON.parse(value));
      const bytes = fields.map(([field, text]) => [field, Buffer.from(text, "latin1")]);
      return stores[store].put(name, Object.fromEntries(store === "kubernetes" ? bytes : fields));
    },

    /** As `put`, but even a stale read finds it. */
    putLongAgo(secret, value) {
      this.put(secret, value);
      if (lacksSwap(secret.store)) this.put(secret, value);
      const inAws = secret.store === "aws" && servers.aws.secrets.get(secret.name);
      if (inAws) inAws.staleLabels = { ...inAws.labels };
    },

    /** For each version of a secret that has been destroyed or disabled, how many are newer. */
    depthsRemoved({ store, name }) {
      const versions = store === "file" ? file.archiveOf(name) : (stores[store].secrets.get(name)?.versions ?? []);
      const isRemoved = ({ destroyed, enabled }) => destroyed || enabled === false;
      return [...versions.values()].reverse().flatMap((version, depth) => (isRemoved(version) ? depth : []));
    },

    reset(seed) {
      forgetDaemons();
      // Key Vault orders versions by whole seconds, and no two share one here.
      let second = 0;
      servers.azure.now = () => {
        second = Math.max(second + 1, Math.floor(Date.now() / 1000));
        return second;
      };
      for (const store of [...Object.values(stores), ...Object.values(drops)]) store.reset();
      timeline.reset(seed);
    },
  };
}

/** Of several certificates with one name in ACM, the first counts. */
function importsInto(store, server, name) {
  if (store !== "acm") return server.versions(name);
  const [first] = server.secrets.values();
  return first?.imports.map(({ set }) => set) ?? [];
}

function stateOfImports(sets) {
  if (!sets.length) return { version: undefined, value: undefined };
  const { certificate, chain, key } = sets.at(-1);
  return { version: `${sets.length}`, value: JSON.stringify({ certificate, chain, private_key: key }) };
}

function folderStore(root) {
  const entries = (path) => (existsSync(join(root, path)) ? readdirSync(join(root, path)) : []);
  const numbersOf = (name) => entries(`.versions/${name}`).map(Number).filter(Number.isInteger);
  mkdirSync(root);
  return {
    config: { type: "file", root, settleSeconds: 0 },
    put(name, text) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      writeFileSync(join(root, name), text, "latin1");
    },
    entries,
    current: (name) => (existsSync(join(root, name)) ? readFileSync(join(root, name), "latin1") : undefined),
    /** A write that is only prepared has a number already. */
    currentVersion(name) {
      const content = this.current(name);
      return `${Math.max(0, ...numbersOf(name).filter((number) => this.current(`.versions/${name}/${number}`) === content))}`;
    },
    archiveOf(name) {
      const numbers = numbersOf(name);
      const newest = Math.max(0, ...numbers);
      // What an outsider wrote is a version too, though it is archived only when we replace it.
      const length = this.current(name) === this.current(`.versions/${name}/${newest}`) ? newest : newest + 1;
      return Array.from({ length }, (_, index) => ({ destroyed: index < newest && !numbers.includes(index + 1) }));
    },
    reset() {
      for (const entry of entries("")) rmSync(join(root, entry), { recursive: true });
    },
  };
}
