// Builds dist/. Node loads hundreds of small modules slowly, so ours and the libraries that every run needs are bundled.
// Those libraries are `devDependencies`. What `dependencies` lists stays outside the bundle, and is loaded on demand.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { build } from "esbuild";

const TARGET = { bundle: true, format: "esm", platform: "node", target: "node20.19" };
const [outdir = "dist"] = process.argv.slice(2);
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

/** Of the Kubernetes client we use the kubeconfig's reader. Marked so, the generated models of every API are left out. */
const withoutKubernetesModels = {
  name: "without-kubernetes-models",
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\.?\/.*\.js$/ }, ({ path, resolveDir }) => {
      const file = join(resolveDir, path);
      return /client-node[\\/]dist[\\/]gen[\\/]/.test(file) ? { path: file, sideEffects: false } : undefined;
    });
    // Only its API clients use node-fetch, whose dependencies print a deprecation warning once they are bundled.
    bundler.onResolve({ filter: /^node-fetch$/ }, ({ path }) => ({ path, namespace: "built-in" }));
    bundler.onLoad({ filter: /./, namespace: "built-in" }, () => ({
      contents: "export const { Headers } = globalThis; export default globalThis.fetch;",
    }));
  },
};

/**
 * esbuild makes a file for each set of `import()` targets that share some code, and a `sync` would load seventy.
 * So each target also imports what is all but sure to be loaded with it, and that code stays together.
 */
const withFewChunks = {
  name: "with-few-chunks",
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.ts$/ }, ({ kind, path, resolveDir, importer }) => {
      if (kind !== "dynamic-import") return undefined;
      const needsNoConfig = /src[\\/](decode[\\/]|cli[\\/]usage[\\/]files\.ts)/.test(importer);
      const pluginData = needsNoConfig ? "src/decode/decode.ts" : "src/cli/sync.ts";
      return { path: relative(".", join(resolveDir, path)), namespace: "on-demand", pluginData };
    });
    bundler.onLoad({ filter: /./, namespace: "on-demand" }, ({ path, pluginData: shared }) => ({
      contents: `import "./${shared}"; export * from ${JSON.stringify(resolve(path))};`,
      resolveDir: ".",
    }));
  },
};

rmSync(outdir, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ["src/main.ts"],
  outdir,
  ...TARGET,
  splitting: true,
  plugins: [withoutKubernetesModels, withFewChunks],
  external: Object.keys(dependencies),
  // The CommonJS libraries among them require Node's own modules.
  banner: { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' },
  metafile: true,
});

// The program of a file store's thread. It is a bundle of its own, so that each thread loads no more than it needs.
await build({ ...TARGET, entryPoints: ["src/stores/file/thread/worker.ts"], outfile: `${outdir}/file-worker.js` });

const packages = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const notices = [...new Set(packages)].sort().map((folder) => {
  const licence = readdirSync(folder).find((name) => /^licen[sc]e/i.test(name));
  return `${folder.split("node_modules/").at(-1)}\n\n${readFileSync(`${folder}/${licence}`, "utf8")}`;
});
writeFileSync(`${outdir}/THIRD-PARTY-LICENSES.txt`, notices.join("\n\n"));
