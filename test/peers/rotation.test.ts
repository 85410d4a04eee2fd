// The guide to rotating a CA, with Vault's PKI, an API server, and two programs that require each other's certificates.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { createServer, get } from "node:https";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { MAIN } from "../support/cli.ts";
import { eventually } from "../support/daemon.ts";
import { guide } from "../support/guide.ts";
import { objectsOf } from "./support/cluster.ts";
import { freePort, OFFLINE, serve } from "./support/programs.ts";
import { startKubernetes, startVault } from "./support/servers.ts";

const [vault, cluster] = await Promise.all([startVault(), startKubernetes()]);
afterAll(() => Promise.all([vault.stop(), cluster.stop()]));
const objects = objectsOf(cluster);
const env = { ...OFFLINE, VAULT_ADDR: vault.url, VAULT_TOKEN: vault.token, KUBECONFIG: cluster.admin };

/** Does what a kubelet and a rollout would: each service gets its files and loads them, one after the other. */
const RELOAD = `#!/bin/bash -e
export KUBECONFIG=${cluster.admin}
for service in shop billing; do
  kubectl -n $service get secret mtls > /dev/null 2>&1 || continue
  kubectl -n $service get configmap ca -o 'jsonpath={.data.ca\\.crt}' > $service.ca
  kubectl -n $service get secret mtls -o 'go-template={{index .data "tls.crt" | base64decode}}{{index .data "tls.key" | base64decode}}' > $service.pem
  if [ $service = billing ]; then
    cat billing.ca <(echo ===) billing.pem > billing.next && mv billing.next billing.loaded
  elif [ -f nginx.pid ]; then
    before=$(grep -c 'exited with code' nginx.log || true)
    kill -HUP $(cat nginx.pid)
    until [ $(grep -c 'exited with code' nginx.log) -gt $before ]; do sleep 0.05; done
  fi
done
`;

/** Shop is nginx. It checks its caller, and passes each request on to billing with its own certificate. */
const nginxConf = (port, billingPort) => `
daemon off;
${process.getuid() === 0 ? "user root;" : ""}
pid nginx.pid;
error_log nginx.log notice;
events {}
http {
  access_log off;
  ${["client_body", "proxy", "fastcgi", "scgi", "uwsgi"].map((kind) => `${kind}_temp_path temp;`).join(" ")}
  server {
    listen 127.0.0.1:${port} ssl;
    ssl_certificate shop.pem; ssl_certificate_key shop.pem;
    ssl_client_certificate shop.ca; ssl_verify_client on;
    location / {
      proxy_pass https://127.0.0.1:${billingPort};
      proxy_ssl_certificate shop.pem; proxy_ssl_certificate_key shop.pem;
      proxy_ssl_trusted_certificate shop.ca; proxy_ssl_verify on;
      proxy_ssl_name billing.internal; proxy_ssl_session_reuse off;
    }
  }
}
`;

/** Billing is Node. It answers with its caller's issuer, and calls shop with its own certificate. */
async function startBilling(folder) {
  function loaded() {
    const [ca, pem] = readFileSync(join(folder, "billing.loaded"), "utf8").split("===\n");
    return { ca, cert: pem, key: pem };
  }
  const server = createServer({ ...loaded(), requestCert: true }, (request, response) =>
    response.end(request.socket.getPeerCertificate().issuer.CN),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());

  async function callShop(port) {
    const context = loaded();
    server.setSecureContext(context);
    const request = get({ ...context, host: "127.0.0.1", port, servername: "shop.internal", agent: false });
    const [response] = await once(request, "response");
    return `${response.statusCode} ${(await response.toArray()).join("")}`;
  }
  return { port: server.address().port, callShop };
}

test("the guide rotates a root while a client connects in a loop, with no failed handshake", async () => {
  const replace = { "overlapHours: 1": "overlapHours: 0.001" };
  const { next, write, shell, folder } = guide("docs/guides/rotate-vault-root.md", { env, replace });
  for (const name of ["shop", "billing"]) await objects.putNamespace(name);
  write({ reload: RELOAD });
  chmodSync(join(folder, "reload"), 0o755);
  await shell(`
    vault secrets enable -max-lease-ttl=87600h pki
    vault write pki/root/generate/internal common_name="Example Root 1" ttl=87600h
    vault write pki/roles/service allow_any_name=true ttl=72h`);
  await next({ count: 2 });

  const billing = await startBilling(folder);
  const port = await freePort();
  write({ "nginx.conf": nginxConf(port, billing.port) });
  const args = ["-p", folder, "-c", join(folder, "nginx.conf"), "-e", join(folder, "nginx.log")];
  const stopNginx = await serve("../envs/nginx/sbin/nginx", args, () => billing.callShop(port));
  onTestFinished(async () => {
    await shell("kill -QUIT $(cat nginx.pid); while [ -f nginx.pid ]; do sleep 0.05; done");
    await stopNginx();
  });

  const answers = [];
  let isCalling = true;
  async function callInLoop() {
    for (; isCalling && answers.length < 20_000; await sleep(20)) {
      answers.push(await billing.callShop(port).catch(({ code }) => code));
    }
  }
  const calling = callInLoop();
  const bundles = () => Promise.all(["shop", "billing"].map((name) => objects.get("configmaps", `${name}/ca`)));
  const rootCounts = async () => (await bundles()).map(({ data }) => data["ca.crt"].match(/BEGIN/g).length);

  await next();
  expect(await next()).toContain("Example Root 1");
  expect(await rootCounts()).toEqual([2, 2]);
  await eventually(async () => {
    const cron = spawn(process.execPath, [MAIN, "sync", "-c", "certcanon.yaml"], { cwd: folder, env, stdio: "ignore" });
    expect(await once(cron, "close")).toEqual([0, null]);
    expect(await rootCounts()).toEqual([1, 1]);
  });
  const before = answers.length;
  await eventually(() => expect(answers.length).toBeGreaterThan(before + 5));
  isCalling = false;
  await calling;

  expect([...new Set(answers)]).toEqual(["200 Example Root 1", "200 Example Root 2"]);
  expect(readFileSync(join(folder, "shop.ca"), "utf8")).toBe((await bundles())[0].data["ca.crt"]);
});
