import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";
import { FORMAT_NAMES } from "../src/formats/table.ts";
import { STORE_KINDS } from "../src/stores/registry.ts";

const PURE = ["inspect", "consumers", "formats", "canon", "decode", "model"];
/** A layer imports only from itself and those after it. */
const LAYERS = [
  "main.ts",
  "cli",
  "daemon",
  "explain",
  "estate",
  "notify",
  "schedule",
  "report",
  "history",
  "serving",
  "sync",
  "plan",
  "config",
  "stores",
  "permissions",
  "system",
  ...PURE,
];
/** The folders that decide what is written. They get their inputs and the time as arguments. */
const PURE_FOLDERS = [...PURE, "sync/decide", "sync/guards", "sync/destinations"];

const layerOf = (path) => relative("src", path).split("/")[0];
const sources = readdirSync("src", { recursive: true })
  .filter((name) => name.endsWith(".ts"))
  .map((name) => ({ path: join("src", name), text: readFileSync(join("src", name), "utf8") }));
const imports = sources.flatMap(({ path, text }) =>
  [...text.matchAll(/(?:\bfrom |\bimport\(?\s*)"([^"]+)"/g)].map(([, specifier]) => ({ path, specifier })),
);
const localImports = imports
  .filter(({ specifier }) => specifier.startsWith("."))
  .map(({ path, specifier }) => ({ path, target: join(dirname(path), specifier) }));

/** Each line of the files that matches, with its place. */
const linesMatching = (files, pattern) =>
  files.flatMap(({ path, text }) => text.split("\n").flatMap((line) => (pattern.test(line) ? `${path}: ${line}` : [])));
const outside = (layer) => sources.filter(({ path }) => layerOf(path) !== layer);

test("every source file is in a known layer", () => {
  expect(new Set(sources.map(({ path }) => layerOf(path)))).toEqual(new Set(LAYERS));
});

test("imports point down the layers", () => {
  const rank = (path) => LAYERS.indexOf(layerOf(path));
  expect(localImports.length).toBeGreaterThan(sources.length);
  expect(localImports.filter(({ path, target }) => rank(target) < rank(path))).toEqual([]);
});

test("no files import each other, even for types or through others", () => {
  const cleared = new Set();
  function visit(file, way) {
    expect(way, `a cycle: ${[...way, file].join(" -> ")}`).not.toContain(file);
    if (cleared.has(file)) return;
    for (const { target } of localImports.filter(({ path }) => path === file)) visit(target, [...way, file]);
    cleared.add(file);
  }
  for (const { path } of sources) visit(path, []);
});

test("the pure layers use no files, network, clock or environment", () => {
  const pure = sources.filter(({ path }) => PURE_FOLDERS.some((folder) => path.startsWith(`src/${folder}/`)));
  const modules = /"(node:)?(fs|https?|http2|tls|dgram|dns|child_process|undici)(\/\w+)?"/;
  // Of node:net, only what spells an address is allowed.
  const sockets = /^import (?!\{ ((SocketAddress|isIP),? )+\}).*"node:net"|import\("node:net"\)/;
  const globals = /\bfetch\(|\bWebSocket\b|Date\.now\(|new Date\(\)|process\.env/;
  for (const pattern of [modules, sockets, globals]) expect(linesMatching(pure, pattern)).toEqual([]);
});

test("no file outside stores/ tests a store's type", () => {
  const types = STORE_KINDS.map(({ options }) => options.shape.type.value).join("|");
  const pattern = new RegExp(`\\btype [!=]== "(${types})"|case "(${types})"|\\bstore\\.(options\\.)?type\\b`);
  expect(linesMatching(outside("stores"), pattern)).toEqual([]);
});

test("no file outside formats/ tests a format's name", () => {
  const names = FORMAT_NAMES.join("|");
  const pattern = new RegExp(
    `format(\\.name)? [!=]== "(${names})"|includes\\((\\w+\\.)?format(\\.name)?\\)|switch \\(.*format`,
  );
  expect(linesMatching(outside("formats"), pattern)).toEqual([]);
});
