// The commands of the guides that need real programs.
import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { scratch } from "../support/cli.ts";
import { guide } from "../support/guide.ts";
import { crlf } from "../support/pki.ts";
import { combined, issuing, site } from "../support/project.ts";
import { freePort, OFFLINE, PREFIX, serve } from "./support/programs.ts";
import { startKubernetes, startVault } from "./support/servers.ts";
import { workspace } from "./terraform/workspace.ts";

const page = (name) => `docs/guides/${name}.md`;

const cluster = await startKubernetes();
afterAll(cluster.stop);

describe("on a cluster", () => {
  const onCluster = (name) => guide(page(name), { env: { ...OFFLINE, KUBECONFIG: cluster.admin, HOME: scratch() } });

  test("cert-manager: the daemon exports a renewal", async () => {
    const { next, read } = onCluster("cert-manager");
    await next({ count: 3 });
    expect(JSON.parse(read("exported/web/shop-tls.json")).certificate).toBe(read("shop.crt"));
  });

  test("ca-bundle: the daemon fills a new namespace, and restores a deleted copy", async () => {
    const { next } = onCluster("ca-bundle");
    expect(await next({ count: 3 })).toMatch(/^2$/m);
    expect(await next()).toMatch(/^blog +ca .*^shop +ca /ms);
    expect(await next()).toContain("blog/ca");
  });
});

test("certbot-nginx: certbot's hook gets a renewal served", async () => {
  const HOST = "shop.example.com";
  const [folder, port] = [scratch(), await freePort()];
  const NGINX = "../envs/nginx/sbin/nginx";
  const flags = ["-p", folder, "-c", "nginx.conf", "-e", "nginx.log"];
  const { next, shell, write } = guide(page("certbot-nginx"), {
    folder,
    replace: { "/etc/": `${folder}/`, [`"${HOST}:443"`]: `"127.0.0.1:${port}"` },
    programs: { systemctl: `[ ! -f ${folder}/nginx.pid ] || ${PREFIX}/bin/${NGINX} ${flags.join(" ")} -s reload` },
  });
  function renew(number) {
    const leaf = site(30 - number, { subject: HOST });
    const live = join(folder, "letsencrypt/live", HOST);
    mkdirSync(live, { recursive: true });
    for (const [name, pem] of Object.entries({ cert: leaf.pem, chain: issuing.pem, privkey: leaf.keyPem })) {
      write({ [`letsencrypt/archive/${HOST}/${name}${number}.pem`]: pem });
      rmSync(join(live, `${name}.pem`), { force: true });
      symlinkSync(`../../archive/${HOST}/${name}${number}.pem`, join(live, `${name}.pem`));
    }
  }
  renew(1);
  await next();

  const [, directives] = readFileSync(page("certbot-nginx"), "utf8").match(/```nginx\n(.*?)```/s);
  const temporary = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"].map((kind) => `${kind}_temp_path temp;`);
  write({
    "nginx.conf": `daemon off; ${process.getuid() === 0 ? "user root;" : ""} pid nginx.pid; events {}
      http {
        access_log off; ${temporary.join(" ")}
        server { listen 127.0.0.1:${port} ssl; ${directives.replaceAll("/etc/", `${folder}/`)} }
      }`,
  });
  await serve(NGINX, flags, async () => readFileSync(join(folder, "nginx.pid")).length > 0);
  // A SIGKILL would leave the workers running.
  onTestFinished(() => shell(`${PREFIX}/bin/${NGINX} ${flags.join(" ")} -s stop`));
  expect(await next()).toContain("current");

  mkdirSync(join(folder, "letsencrypt/renewal-hooks/deploy"), { recursive: true });
  await next();
  renew(2);
  expect(await shell("letsencrypt/renewal-hooks/deploy/certcanon")).toMatch(/"rotated".*current/s);
});

test("pull-request: the check passes a renewal, and fails on a re-export or a missing grant", async () => {
  const vault = await startVault();
  onTestFinished(vault.stop);
  const main = 'resource "terraform_data" "shop" { triggers_replace = file("shop.pem") }';
  const leaf = site(20);
  const space = await workspace("gate", { files: { "main.tf": main, "shop.pem": combined(leaf) } });
  await space.apply();

  const env = { ...OFFLINE, VAULT_ADDR: vault.url, VAULT_TOKEN: vault.token };
  const { next, shell, read, write } = guide(page("pull-request"), { folder: space.folder, env });
  const configure = (name) =>
    write({
      "drops/shop.pem": combined(leaf),
      "certcanon.yaml": JSON.stringify({
        stores: { drops: { type: "file", root: "drops" }, vault: { type: "vault", url: vault.url } },
        syncs: [{ name: "shop", from: "drops:shop.pem", to: [{ secret: `vault:${name}` }] }],
      }),
    });
  async function planWith(value) {
    write({ "shop.pem": value });
    await space.terraform("plan", "-out=plan.out");
  }
  configure("tls/shop");
  await next();
  await shell("vault policy write certcanon policy.hcl");
  env.VAULT_TOKEN = (await shell("vault token create -policy=certcanon -field=token")).trim();

  const [, , offline, , online] = readFileSync(page("pull-request"), "utf8")
    .split(/```sh\n(.*?)```/s)
    .slice(1);
  await planWith(combined(site(1)));
  await next({ count: 2 });
  expect(read("comment.md")).toContain("rotation");

  configure("tls/other");
  await shell(offline, 1);
  await shell(online, 1);
  configure("tls/shop");
  await planWith(crlf(combined(leaf)));
  await shell(offline, 1);
  expect(read("comment.md")).toContain("cosmetic");
});
