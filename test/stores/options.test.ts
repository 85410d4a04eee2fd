import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { STORE_KINDS, storeOptions } from "../../src/stores/registry.ts";

test("the manual has a valid example of every type of store", () => {
  const blocks = readFileSync("docs/stores.md", "utf8").matchAll(/```yaml\n(stores:.*?)```/gs);
  const examples = [...blocks].flatMap(([, yaml]) => Object.values(parse(yaml).stores));
  const types = new Set(examples.map((example) => storeOptions.parse(example).type));
  expect([...types].sort()).toEqual(STORE_KINDS.map(({ options }) => options.shape.type.value).sort());
});

test("a GCP endpoint is a host or a URL with no path", () => {
  const good = ["127.0.0.1:9090", "http://127.0.0.1:9090/", "[::1]:9090", "secretmanager.example.test"];
  const isValid = (endpoint) => storeOptions.safeParse({ type: "gcp", project: "demo", endpoint }).success;
  expect([...good, "http://127.0.0.1/v1", "host:port", "a b", "grpc://host"].filter(isValid)).toEqual(good);
});
