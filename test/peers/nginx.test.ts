import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { describe, expect, onTestFinished, test } from "vitest";
import { certcanon, MAIN, scratch, writeFiles } from "../support/cli.ts";
import { ca, eventually, renewals, startDaemon } from "../support/daemon.ts";
import { fakeVault } from "../support/fakes/vault.ts";
import { pems } from "../support/pki.ts";
import { freePort, PREFIX, peer, serve } from "./support/programs.ts";

/** Where scripts/install-nginx.sh put it, from the other peers' folder. */
const NGINX = "../envs/nginx/sbin/nginx";
const HOST = "shop.example.test";
const [first, second, third, ...later] = renewals(HOST, 14);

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
    stores: { certbot: { type: "file", root: "letsencrypt", settleSeconds: 0.2 }, tls: { type: "file", root: "tls" } },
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
    port,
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

describe("with nothing but a command in the config", () => {
  /** The command fails once after each `failOnce`, and notes whenever it finds a key that does not match. */
  async function reloadedSite(more = (config) => config) {
    const site = await servedSite();
    const script = '"$@" -t || touch mismatch; if rm fail 2>/dev/null; then exit 1; fi; "$@" -s reload';
    const notify = [{ type: "command", run: ["sh", "-c", script, "sh", ...site.reload.slice(0, -2)] }];
    const file = join(site.folder, "certcanon.yaml");
    writeFiles(site.folder, { "certcanon.yaml": JSON.stringify(more({ ...site.config, notify })) });

    async function served() {
      const socket = connect({ host: "127.0.0.1", port: site.port, servername: HOST, rejectUnauthorized: false });
      await once(socket, "secureConnect");
      const { fingerprint256 } = socket.getPeerCertificate();
      socket.destroy();
      return fingerprint256.replaceAll(":", "").toLowerCase();
    }
    return {
      ...site,
      failOnce: () => writeFiles(site.folder, { fail: "" }),
      /** Kills the command just after its rename number `count`. False if it ended with fewer. */
      async killedAt(count, ...args) {
        const env = { ...process.env, KILL_AT_RENAME: `${count}` };
        const flags = ["--require", join(import.meta.dirname, "nginx-kill.cjs"), MAIN, ...args, "-c", file];
        const [, signal] = await once(spawn(process.execPath, flags, { env, stdio: "ignore" }), "close");
        return signal === "SIGKILL";
      },
      async expectServed(leaf) {
        await site.command("sync");
        await site.command("sync");
        await eventually(async () => expect(await served()).toBe(leaf.sha256));
        expect(() => readFileSync(join(site.folder, "mismatch"))).toThrow();
      },
    };
  }

  /** A renewal for each point at which `attempt` can be killed, and one more for which it runs to its end. */
  async function atEveryKill(site, attempt = killedRenewal) {
    let kills = 0;
    for (const leaf of [second, third, ...later]) {
      renew(site.folder, leaf, kills + 2);
      if (!(await attempt(site, leaf, kills + 1))) break;
      kills++;
    }
    // The outbox, three parts and the outbox again.
    expect(kills).toBeGreaterThanOrEqual(5);
    expect(kills).toBeLessThan(later.length);
  }

  async function killedRenewal(site, leaf, count) {
    site.failOnce();
    const wasKilled = await site.killedAt(count, "sync");
    await site.expectServed(leaf);
    return wasKilled;
  }

  async function killedRollback(site, leaf, count) {
    const back = ["rollback", "--only", "shop"];
    await site.expectServed(leaf);
    site.failOnce();
    const wasKilled = await site.killedAt(count, ...back);
    // A pass must not reload half a rollback, and its operator runs one that was killed again.
    await site.command("sync");
    if (wasKilled) await site.command(...back);
    await site.expectServed(first);
    return wasKilled;
  }

  test("a renewal is served, wherever its pass is killed", async () => {
    await atEveryKill(await reloadedSite());
  });

  test("a rollback is served, wherever it is killed", async () => {
    await atEveryKill(await reloadedSite(), killedRollback);
  });

  test("a renewal is served during another store's outage, wherever its pass is killed", async () => {
    const vault = await fakeVault();
    onTestFinished(vault.stop);
    Object.assign(process.env, vault.env);
    const site = await reloadedSite(({ stores, syncs: [sync], notify }) => ({
      stores: { ...stores, vault: vault.config },
      syncs: [{ ...sync, to: [...sync.to, { secret: "vault:shop" }] }],
      notify,
    }));
    await site.expectServed(first);
    await vault.stop();
    await atEveryKill(site);
    expect((await site.command("sync")).events("failed")).toMatchObject([{ secret: "vault:shop" }]);
  });
});
