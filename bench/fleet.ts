import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { authority, issue, jsonFormat, newKey, pems } from "../test/support/pki.ts";
import { MAIN, node } from "./processes.ts";

/** A folder that is removed when the benchmark ends. */
export const scratch = mkdtempSync(join(tmpdir(), "certcanon-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

const rsa = () => ({ key: newKey("rsa") });
export const root = authority("Bench Root", undefined, rsa());
const policy = authority("Bench Policy CA", root, rsa());
const issuing = authority("Bench Issuing CA", policy, rsa());
// Making 10,000 RSA keys takes too long. Nothing measured here caches a key, so sharing them gains nothing.
const keys = Array.from({ length: 20 }, rsa);
const sites = [];
const fleets = new Map();

export function site(number) {
  sites[number] ??= issue(`site${number}.example.test`, issuing, keys[number % keys.length]);
  return { ...sites[number], json: jsonFormat(sites[number], issuing, policy) };
}

export function put(folder, path, content) {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), content);
}

/** `count` folders of a leaf, three CAs and an RSA key. Gives the path of a config that syncs them to `out`. */
export function makeDrops(folder, count, out = undefined) {
  for (let number = 0; number < count; number++) {
    const leaf = site(number);
    put(folder, `drops/site${number}/site.crt`, pems(leaf, issuing, policy, root));
    put(folder, `drops/site${number}/site.key`, leaf.keyPem);
  }
  return writeConfig(folder, "drops:{name}", out);
}

/** The same, but each drop is one file, and its key is on P-256. */
function makeP256Drops(folder, count) {
  for (let number = 0; number < count; number++) {
    const leaf = issue(`site${number}.example.test`, issuing, { key: newKey("p256") });
    put(folder, `drops/site${number}.pem`, pems(leaf, issuing, policy, root) + leaf.keyPem);
  }
  return writeConfig(folder, "drops:{name}.pem");
}

function writeConfig(folder, source, out = { type: "file", root: "out" }) {
  const config = {
    server: { port: 0 },
    stores: { drops: { type: "file", root: "drops" }, out },
    syncs: [{ name: "{name}", from: [source], to: [{ secret: "out:{name}" }] }],
    webhooks: { job: { type: "token", secret: "env:HOOK_TOKEN" } },
  };
  put(folder, "certcanon.yaml", JSON.stringify(config));
  return join(folder, "certcanon.yaml");
}

/** The config of `count` drops that have been synced once. Groups that ask for the same drops share them. */
export async function fleet(count, kind = "rsa") {
  const name = `${kind}-${count}`;
  if (!fleets.has(name)) {
    const make = { rsa: makeDrops, p256: makeP256Drops }[kind];
    fleets.set(name, make(join(scratch, name), count));
    await node(MAIN, "sync", "-c", fleets.get(name));
  }
  return fleets.get(name);
}
