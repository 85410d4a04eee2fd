// A folder of drops with a config, and passes over it: in this process on a clock that the test moves, or for real.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { runOnePass } from "../../src/cli/one-pass.ts";
import { selectSyncs } from "../../src/cli/select.ts";
import { loadConfig } from "../../src/config/load.ts";
import { toLogRecord } from "../../src/report/log-record.ts";
import { connect } from "../../src/sync/connect.ts";
import { systemClock } from "../../src/system/clock.ts";
import { MAIN, scratch, writeFiles } from "../support/cli.ts";
import { renewals } from "../support/daemon.ts";
import { fakeReceiver, RECEIVER_ENV } from "../support/fakes/receivers.ts";

Object.assign(process.env, RECEIVER_ENV);

export const [first, second, third] = renewals("shop.example.test");
export const EACH = { name: "{name}", from: "drops:{name}", to: [{ secret: "out:{name}" }] };
export const DOWN = () => ({ status: 503 });

export async function started(starting) {
  const server = await starting;
  onTestFinished(server.stop);
  return server;
}

export const receiver = (type = "webhook") => started(fakeReceiver(type));

/** The `data` of each event that a webhook took. */
export const heard = ({ accepted }) => accepted.map(({ json }) => json.data);

/** The text of the secret `outbox` on a test server. */
export const outboxIn = (store) => store.current("outbox") ?? store.fields("outbox").outbox.toString();

export const drops = (count, leaf = first) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`drops/site-${n}/site.pem`, leaf.drop]));

/** Skips the pauses between tries, and leaves deadlines as they are. */
function hastyClock(offsetMs) {
  let skippedMs = 0;
  return {
    ...systemClock,
    now: () => Date.now() + offsetMs,
    monotonic: () => performance.now() + skippedMs,
    after(ms, action) {
      if (![500, 2000, 8000].includes(ms)) return systemClock.after(ms, action);
      const endsAt = performance.now() + skippedMs + ms;
      return systemClock.after(5, () => {
        skippedMs = Math.max(skippedMs, endsAt - performance.now());
        action();
      });
    },
  };
}

export function estate(config, files = { "drops/shop/site.pem": first.drop }) {
  const folder = scratch(files);
  const file = join(folder, "certcanon.yaml");
  const self = {
    folder,
    file,
    write: (more) => writeFiles(folder, more),
    drop: (leaf) => self.write({ "drops/shop/site.pem": leaf.drop }),
    read: (path) => (existsSync(join(folder, path)) ? readFileSync(join(folder, path), "utf8") : undefined),
    outbox: () => JSON.parse(self.read("out/outbox")),
    configure(changes) {
      const whole = { syncs: [EACH], ...config, ...changes };
      const stores = { drops: { type: "file", root: "drops", settleSeconds: 0 }, out: { type: "file", root: "out" } };
      self.write({ "certcanon.yaml": JSON.stringify({ ...whole, stores: { ...stores, ...whole.stores } }) });
      return self;
    },

    /** One pass, `laterMs` from now. Gives its counts, its log `lines` and its `warnings`. */
    async pass({ laterMs = 0, clock = hastyClock(laterMs), ...options } = {}) {
      const loaded = await loadConfig(file);
      const connection = await connect(loaded, { clock });
      const lines = [];
      const log = { emit: (event) => lines.push(toLogRecord(event) ?? {}), progress() {} };
      const selected = await selectSyncs(loaded, connection.open, undefined);
      const pass = { config: loaded, connection, log, ...selected, options: { trigger: "cli", ...options } };
      const counts = await runOnePass(pass);
      const warnings = lines.filter(({ code }) => code === "notify_failed" || code === "outbox_failed");
      return { ...counts, lines, warnings };
    },

    /** Starts a real `sync`, for a test that signals it. */
    start(...args) {
      const child = spawn(process.execPath, [MAIN, "sync", "-c", file, ...args], { stdio: "ignore" });
      onTestFinished(() => void child.kill("SIGKILL"));
      return { child, ended: once(child, "close") };
    },
  };
  return self.configure({});
}
