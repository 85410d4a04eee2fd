import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { certcanon, scratch, writeFiles } from "../support/cli.ts";
import { ca, eventually, renewals, startDaemon } from "../support/daemon.ts";
import { pems } from "../support/pki.ts";
import { freePort, PREFIX, peer, serve } from "./support/programs.ts";

/** Where scripts/install-nginx.sh put it, from the other peers' folder. */
const NGINX = "../envs/nginx/sbin/nginx";
const HOST = "shop.example.test";
const [first, second] = renewals(HOST);

/** As certbot does it: new files in archive/, and then each link in live/ is removed and made again. */
function renew(folder, leaf, number) {
  const parts = { cert: leaf.pem, privkey: leaf.keyPem, chain: ca.pem, fullchain: pems(leaf, ca) };
  const live = join(folder, "letsencrypt/live", HOST);
  mkdirSync(live, { recursive: true });
  for (const [name, pem] of Object.entries(parts)) {
    writeFiles(folder, { [`letsencrypt/archive/${HOST}/${name}${number}.pem`]: pem });
  }
  for (const name of Object.keys(parts)) {
    rmSync(join(live, `${name}.pem`), { force: true });
    symlinkSync(`../../archive/${HOST}/${name}${number}.pem`, join(live, `${name}.pem`));
  }
}

/** Under root, nginx would look for a group `nobody`, which Debian lacks. */
const nginxConf = (port, certificate) => `
daemon off;
${process.getuid() === 0 ? "user root;" : ""}
pid nginx.pid;
events {}
http {
  access_log off;
  ${["client_body", "proxy", "fastcgi", "scgi", "uwsgi"].map((kind) => `${kind}_temp_path temp;`).join(" ")}
  server { listen 127.0.0.1:${port} ssl default_server; ssl_reject_handshake on; }
  server {
    listen 127.0.0.1:${port} ssl;
    server_name ${HOST};
    ssl_certificate tls/${certificate};
    ssl_certificate_key tls/shop.key;
  }
}
error_log nginx.log notice;
`;

/** nginx on the files that a first `sync` wrote, and the config of that sync. */
async function servedSite({ certificate = "shop.crt", graceMinutes = 60 } = {}) {
  const port = await freePort();
  const folder = scratch({ "nginx.conf": nginxConf(port, certificate) });
  const formats = { "shop.crt": "fullchain", "shop.key": "private_key", "leaf.crt": "certificate" };
  const config = {
    stores: { certbot: { type: "file", root: "letsencrypt", settleSeconds: 0.5 }, tls: { type: "file", root: "tls" } },
    syncs: [
      {
        name: "shop",
        from: `certbot:live/${HOST}`,
        to: Object.entries(formats).map(([name, format]) => ({ secret: `tls:${name}`, format })),
        serves: [{ address: `127.0.0.1:${port}`, graceMinutes }],
      },
    ],
  };
  const command = (...args) => certcanon([...args, "-c", join(folder, "certcanon.yaml")]);
  writeFiles(folder, { "certcanon.yaml": JSON.stringify(config) });
  renew(folder, first, 1);
  expect((await command("sync")).status).toBe(0);

  const flags = ["-p", folder, "-c", "nginx.conf", "-e", "nginx.log"];
  const log = () => readFileSync(join(folder, "nginx.log"), "utf8");
  const kill = await serve(NGINX, flags, async () => log().includes("start worker process"));
  onTestFinished(async () => {
    // A master that is killed leaves its workers running.
    await peer(NGINX, [...flags, "-s", "stop"]);
    await eventually(() => expect(log()).toMatch(/#\d+: exit\n$/)).finally(kill);
  });
  return {
    folder,
    config,
    command,
    reload: [join(PREFIX, "bin", NGINX), ...flags, "-s", "reload"],
    reloads: () => log().match(/\(SIGHUP\) received/g)?.length ?? 0,
    state: async () => JSON.parse((await command("verify", "--json")).stdout).endpoints[0].state,
  };
}

test("a certbot renewal is written, nginx is reloaded once, and verify --wait exits 0", async () => {
  const site = await servedSite();
  const notify = [{ type: "command", run: site.reload }];
  const daemon = await startDaemon({ ...site.config, notify }, { folder: site.folder });
  expect(await site.state()).toBe("current");

  renew(site.folder, second, 2);
  await daemon.logged("written", { secret: "tls:shop.crt", sha256: second.sha256 });
  const { status, stdout } = await site.command("verify", "--wait", "60", "--json");
  expect(JSON.parse(stdout).endpoints).toMatchObject([{ state: "current", ips: [{ sha256: second.sha256 }] }]);
  expect(status).toBe(0);

  await daemon.post("job");
  await daemon.logged("pass", { trigger: "webhook", written: 0 });
  daemon.child.kill();
  await daemon.exited;
  expect(site.reloads()).toBe(1);
  expect(daemon.events("warning")).toEqual([]);
});

test("without the reload, the daemon warns not_served", async () => {
  const site = await servedSite({ graceMinutes: 0.02 });
  const daemon = await startDaemon(site.config, { folder: site.folder });
  renew(site.folder, second, 2);
  expect(await daemon.logged("warning", { code: "not_served" })).toMatchObject({ sync: "shop", state: "stale" });
  expect((await site.command("verify")).status).toBe(1);
  expect(site.reloads()).toBe(0);
});

test("nginx on the leaf alone has an incomplete chain", async () => {
  const site = await servedSite({ certificate: "leaf.crt" });
  expect(await site.state()).toBe("incomplete_chain");
});
