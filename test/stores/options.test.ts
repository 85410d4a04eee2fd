import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { STORE_KINDS, storeOptions } from "../../src/stores/registry.ts";

test("the manual has a valid example of every type of store", () => {
  const pages = readdirSync("docs", { recursive: true }).filter((path) => path.endsWith(".md"));
  const manual = pages.map((path) => readFileSync(`docs/${path}`, "utf8")).join("\n");
  const blocks = manual.matchAll(/^```yaml\n(stores:.*?)^```/gms);
  const examples = [...blocks].flatMap(([, yaml]) => Object.values(parse(yaml).stores));
  const types = new Set(examples.map((example) => storeOptions.parse(example).type));
  expect([...types].sort()).toEqual(STORE_KINDS.map(({ options }) => options.shape.type.value).sort());
});

test("a GCP endpoint is a host or a URL with no path", () => {
  const good = ["127.0.0.1:9090", "http://127.0.0.1:9090/", "[::1]:9090", "secretmanager.example.test"];
  const isValid = (endpoint) => storeOptions.safeParse({ type: "gcp", project: "demo", endpoint }).success;
  expect([...good, "http://127.0.0.1/v1", "host:port", "a b", "grpc://host"].filter(isValid)).toEqual(good);
});
