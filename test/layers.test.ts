import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";

/** A layer imports only from itself and those after it. */
const LAYERS = [
  "main.ts",
  "cli",
  "daemon",
  "explain",
  "sync",
  "config",
  "stores",
  "formats",
  "canon",
  "decode",
  "model",
];
const PURE = ["formats", "canon", "decode", "model"];

const layerOf = (path) => relative("src", path).split("/")[0];
const sources = readdirSync("src", { recursive: true })
  .filter((name) => name.endsWith(".ts"))
  .map((name) => ({ path: join("src", name), text: readFileSync(join("src", name), "utf8") }));
const imports = sources.flatMap(({ path, text }) =>
  [...text.matchAll(/(?:\bfrom |\bimport\(?\s*)"([^"]+)"/g)].map(([, specifier]) => ({ path, specifier })),
);

test("every source file is in a known layer", () => {
  expect(new Set(sources.map(({ path }) => layerOf(path)))).toEqual(new Set(LAYERS));
});

test("imports point down the layers", () => {
  const local = imports.filter(({ specifier }) => specifier.startsWith("."));
  const rank = (path) => LAYERS.indexOf(layerOf(path));
  expect(local.length).toBeGreaterThan(sources.length);
  expect(local.filter(({ path, specifier }) => rank(join(dirname(path), specifier)) < rank(path))).toEqual([]);
});

test("the pure layers use no files, HTTP, clock or environment", () => {
  const isPure = ({ path }) => PURE.includes(layerOf(path));
  expect(imports.filter(isPure).filter(({ specifier }) => /^node:(fs|https?|child_process)/.test(specifier))).toEqual(
    [],
  );
  expect(
    sources
      .filter(isPure)
      .filter(({ text }) => /Date\.now\(|new Date\(\)|process\.env/.test(text))
      .map(({ path }) => path),
  ).toEqual([]);
});
