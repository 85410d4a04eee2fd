// How a destination's value is laid out in stores that hold maps or text. No store is opened.
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { decide } from "../../src/sync/decide/decide.ts";
import { canonicalOf, materialOf } from "../canon/support.ts";
import { issue, jsonFormat, pems } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const url = "http://127.0.0.1:9";
const STORES = {
  vault: { type: "vault", url, token: "env:CERTCANON_TEST_UNSET" },
  k8s: { type: "kubernetes", endpoint: url },
  azure: { type: "azure", url, endpoint: url },
};
const leaf = site();
const mapOf = (object) => new Map(Object.entries(object).map(([key, text]) => [key, { bytes: Buffer.from(text) }]));

async function decided(destination, content = undefined, drop = combined(leaf)) {
  const [sync] = (await loadConfig(project({ to: [destination] }, {}, STORES).config)).syncs;
  const snapshot = content ? { state: "present", version: "1", content } : { state: "absent" };
  const wanted = { material: await materialOf(drop), canonical: await canonicalOf(drop) };
  const destinations = [{ destination: sync.to[0], state: { sync, destination: sync.to[0], snapshot } }];
  const situation = { sync, destinations, wanted, passwords: [], allowed: [], recentWrites: () => 0, now: Date.now() };
  const [decision] = (await decide(situation)).decisions;
  return { ...decision, content: decision.request?.content };
}
const textsOf = ({ content }) => Object.fromEntries([...content].map(([key, { bytes }]) => [key, `${bytes}`]));

test("format json is a map's own keys, in any order", async () => {
  const parts = JSON.parse(jsonFormat(leaf, issuing));
  expect(textsOf(await decided({ secret: "vault:shop" }))).toEqual(parts);
  expect((await decided({ secret: "vault:shop" }, new Map([...mapOf(parts)].reverse()))).action).toBe("keep");
});

test("another format goes under its own name, and does not displace other keys", async () => {
  const destination = { secret: "k8s:shop", format: "fullchain" };
  expect(textsOf(await decided(destination))).toEqual({ fullchain: pems(leaf, issuing) });
  expect((await decided(destination, mapOf({ "tls.crt": leaf.pem }))).fault.code).toBe("foreign_content");
});

test("a PFX is raw in Kubernetes, and base64 in Vault and Azure", async () => {
  const pfx = (store) => decided({ secret: `${store}:shop`, format: "pfx" });
  const base64 = (await pfx("k8s")).content.get("pfx").bytes.toString("base64");
  expect(textsOf(await pfx("vault"))).toEqual({ pfx: base64 });
  expect(`${(await pfx("azure")).content}`).toBe(base64);
});

test("a PFX does not change between raw and base64 under its readers", async () => {
  const base64 = (await decided({ secret: "azure:shop", format: "pfx" })).content;
  const raw = Buffer.from(`${base64}`, "base64");
  expect((await decided({ secret: "azure:shop", format: "pfx" }, raw)).fault.code).toBe("foreign_content");
  expect((await decided({ secret: "store:shop", format: "pfx" }, base64)).fault.code).toBe("foreign_content");
  expect((await decided({ secret: "azure:shop", format: "pfx", encryption: "aes256" }, base64)).action).toBe("write");
});

test("a value that is too large or empty for its store is unstorable", async () => {
  const huge = site(1, { names: Array.from({ length: 1200 }, (_, index) => `host-${index}.example.test`) });
  const empty = [{ secret: "azure:shop", format: "chain" }, issue("self.test").pem];
  expect((await decided({ secret: "azure:shop" }, undefined, combined(huge))).fault.code).toBe("unstorable");
  expect((await decided(empty[0], undefined, empty[1])).fault.code).toBe("unstorable");
  const lost = await decided(empty[0], Buffer.from(issuing.pem), leaf.pem);
  expect(lost.fault.code).toBe("chain_incomplete");
  expect((await decided(empty[0], Buffer.from("\n"), empty[1])).action).toBe("keep");
});
