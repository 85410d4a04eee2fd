import { expect, test } from "vitest";
import { secretKey } from "../../src/config/references.ts";
import { storeEntry, storeOptions } from "../../src/stores/registry.ts";

const parsed = (options) => storeOptions.safeParse({ type: "kubernetes", ...options });
const entry = (options) => storeEntry("test", parsed(options).data, "/");

test.each([
  [{ namespace: "Web" }, "namespace"],
  [{ namespace: "team-*" }, "namespace"],
  [{ namespace: "a,b" }, "namespace"],
  [{ namespace: ["web", "*"] }, "namespace"],
  [{ namespace: "a".repeat(64) }, "namespace"],
  [{ namespace: "web", namespaceSelector: "a=b" }, "namespaceSelector"],
  [{ namespaceSelector: "team: web" }, "namespaceSelector"],
  [{ namespace: "*", selector: "a in b" }, "selector"],
  [{ kind: "configmap", types: ["Opaque"] }, "types"],
  [{ namespace: "*", watch: false }, "watch"],
])("%j is an error at %s", (options, key) => {
  expect(parsed(options).error.issues).toMatchObject([{ path: [key] }]);
});

test.each([
  [{}, { hasNamespaces: false, watchesDestinations: false, isPublic: false }],
  [{ watch: true }, { hasNamespaces: false, watchesDestinations: true }],
  [{ namespace: ["web"] }, { hasNamespaces: true, watchesDestinations: true }],
  [{ namespaceSelector: "a" }, { hasNamespaces: true }],
  [{ kind: "configmap" }, { isPublic: true }],
])("%j has the traits %j", (options, traits) => {
  expect(entry(options).traits).toMatchObject(traits);
});

test("one Secret has one key however it is reached, and a ConfigMap of its name has another", () => {
  const keyOf = (options, name) => secretKey({ store: entry(options), name });
  const key = keyOf({ namespace: "web" }, "tls");
  expect(keyOf({ namespace: "*", selector: "a" }, "web/tls")).toBe(key);
  expect(keyOf({ namespace: ["web"], kind: "secret" }, "web/tls")).toBe(key);
  expect(keyOf({ namespace: "web", kind: "configmap" }, "tls")).not.toBe(key);
  expect(keyOf({}, "tls")).not.toBe(key);
});
