// Stands in for the kubelet: gives the built CLI a pod's volumes, variables, arguments and API token.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { parse, stringify } from "yaml";
import { certcanon, MAIN, scratch, writeFiles } from "../../support/cli.ts";
import { freePort } from "../support/programs.ts";

async function mountVolumes(namespace, { spec }) {
  const root = scratch();
  for (const { name, mountPath } of spec.containers[0].volumeMounts) {
    const { configMap, secret } = spec.volumes.find((volume) => volume.name === name);
    const folder = join(root, mountPath);
    mkdirSync(folder, { recursive: true });
    if (!configMap && !secret) continue;
    const files = secret
      ? await namespace.secret(secret.secretName)
      : (await namespace.get("configmap", configMap.name)).data;
    writeFiles(join(folder, "..1"), files);
    symlinkSync("..1", join(folder, "..data"));
    for (const file of Object.keys(files)) symlinkSync(`..data/${file}`, join(folder, file));
  }
  return root;
}

async function variables(namespace, { metadata, spec }, apiUrl) {
  const { envFrom = [], env = [] } = spec.containers[0];
  const values = {};
  for (const { secretRef } of envFrom) Object.assign(values, await namespace.secret(secretRef.name));
  for (const { name, value, valueFrom } of env) {
    const [, field, key] = valueFrom?.fieldRef?.fieldPath.match(/^metadata\.(\w+)\['(.+)'\]$/) ?? [];
    values[name] = value ?? metadata[field][key];
  }
  const hasToken = spec.volumes.some(({ name }) => name.startsWith("kube-api-access"));
  return hasToken ? { ...values, KUBECONFIG: await namespace.kubeconfigOf(spec.serviceAccountName, apiUrl) } : values;
}

/** The config stays as rendered, but for paths, which move under `root`, and the server, which moves to loopback. */
async function prepare(namespace, pod, apiUrl = undefined) {
  const root = await mountVolumes(namespace, pod);
  const env = await variables(namespace, pod, apiUrl);
  const port = await freePort();
  const args = pod.spec.containers[0].args.map((arg) =>
    arg.replace(/\$\((\w+)\)/g, (whole, name) => env[name] ?? whole).replace("=/", `=${root}/`),
  );
  const file = args.find((arg) => arg.startsWith("--config=")).slice("--config=".length);
  function localised(text) {
    const config = parse(text);
    for (const store of Object.values(config.stores)) if (store.root) store.root = join(root, store.root);
    return stringify({ ...config, server: { host: "127.0.0.1", port } });
  }
  writeFileSync(file, localised(readFileSync(file, "utf8")));

  /** Swaps in the ConfigMap as it now is, in the kubelet's way. */
  async function refreshConfig() {
    const { name } = pod.spec.volumes.find((volume) => volume.name === "config").configMap;
    const { data, metadata } = await namespace.get("configmap", name);
    const [folder, version] = [dirname(file), `..${metadata.resourceVersion}`];
    writeFiles(join(folder, version), { "certcanon.yaml": localised(data["certcanon.yaml"]) });
    symlinkSync(version, join(folder, "..data_tmp"));
    renameSync(join(folder, "..data_tmp"), join(folder, "..data"));
  }
  return { root, env, args, file, refreshConfig, url: `http://127.0.0.1:${port}` };
}

/** `again()` is the pod of the next Job, which has its config at the same path. */
export async function runPod(namespace, pod) {
  const { root, env, args } = await prepare(namespace, pod);
  const again = () => certcanon(args, { env });
  return { root, again, ...(await again()) };
}

/** `stop()` sends SIGTERM and gives the exit status. With `apiUrl`, the pod reaches the API server by that address. */
export async function startPod(namespace, pod, apiUrl = undefined) {
  const { root, env, args, file, refreshConfig, url } = await prepare(namespace, pod, apiUrl);
  const options = { env: { ...process.env, ...env } };
  const child = spawn(process.execPath, [MAIN, ...args], { ...options, stdio: ["ignore", "pipe", "inherit"] });
  const lines = [];
  createInterface(child.stdout).on("line", (line) => lines.push(JSON.parse(line)));
  /** Runs a command on the pod's config, as `kubectl exec` would. */
  const exec = (...command) => certcanon([...command, "-c", file], options);
  const exited = once(child, "exit");
  onTestFinished(() => child.kill("SIGKILL"));
  async function stop() {
    child.kill("SIGTERM");
    return (await exited)[0];
  }
  return { root, url, lines, exec, refreshConfig, stop };
}
