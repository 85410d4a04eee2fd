// A folder of drops with a config, and passes over it: in this process on a clock that the test moves, or for real.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { runOnePass } from "../../src/cli/one-pass.ts";
import { selectSyncs } from "../../src/cli/select.ts";
import { loadConfig } from "../../src/config/load.ts";
import { parse } from "../../src/notify/outbox/document.ts";
import { toLogRecord } from "../../src/report/log-record.ts";
import { connect } from "../../src/sync/connect.ts";
import { systemClock } from "../../src/system/clock.ts";
import { MAIN, scratch, writeFiles } from "../support/cli.ts";
import { renewals } from "../support/daemon.ts";
import { fakeReceiver, RECEIVER_ENV } from "../support/fakes/receivers.ts";

export const [first, second, third] = renewals("shop.example.test");
export const EACH = { name: "{name}", from: "drops:{name}", to: [{ secret: "out:{name}" }] };
export const DOWN = () => ({ status: 503 });

export async function started(starting) {
  const server = await starting;
  onTestFinished(server.stop);
  return server;
}

export function receiver(type = "webhook") {
  Object.assign(process.env, RECEIVER_ENV);
  return started(fakeReceiver(type));
}

/** The `data` of each event that a webhook took. */
export const heard = ({ accepted }) => accepted.map(({ json }) => json.data);

/** The text of the secret `outbox` on a test server. */
export const outboxIn = (store) => store.current("outbox") ?? store.fields("outbox").outbox.toString();

export const drops = (count, leaf = first) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`drops/site-${n}/site.pem`, leaf.drop]));

/** Skips the pauses between tries. They are what is left of a wait, so unlike deadlines they are no whole numbers. */
export function hastyClock(offsetMs = 0) {
  const clock = {
    ...systemClock,
    skippedMs: 0,
    now: () => Date.now() + offsetMs,
    monotonic: () => performance.now() + clock.skippedMs,
    after(ms, action) {
      if (Number.isInteger(ms) || ms < 300) return systemClock.after(ms, action);
      const endsAt = clock.monotonic() + ms;
      return systemClock.after(2, () => {
        clock.skippedMs = Math.max(clock.skippedMs, endsAt - performance.now());
        action();
      });
    },
  };
  return clock;
}

/** The intents, deliveries and backlogs in an outbox's text. */
export const owedIn = (text) =>
  Object.values(parse(Buffer.from(text)).owners)
    .flatMap(Object.values)
    .filter(({ kind }) => ["intent", "delivery", "backlog"].includes(kind));

export const shell = (script, options = {}) => ({ type: "command", run: ["sh", "-c", script], ...options });

/** Writes each sync's name to the file `runs`, and fails while there is a file `broken`. */
export const RELOAD = shell('[ ! -e broken ] && echo "$CERTCANON_SYNC" >> runs');

export function estate(config, files = { "drops/shop/site.pem": first.drop }) {
  const folder = scratch(files);
  const file = join(folder, "certcanon.yaml");
  const self = {
    folder,
    file,
    write: (more) => writeFiles(folder, more),
    drop: (leaf) => self.write({ "drops/shop/site.pem": leaf.drop }),
    read: (path) => (existsSync(join(folder, path)) ? readFileSync(join(folder, path), "utf8") : undefined),
    remove: (path) => rmSync(join(folder, path), { recursive: true }),
    runs: () => self.read("runs")?.trim().split("\n") ?? [],
    owed: (path = "out/.versions/.outbox") => owedIn(self.read(path)),
    configure(changes) {
      const whole = { syncs: [EACH], ...config, ...changes };
      const stores = {
        drops: { type: "file", root: "drops", settleSeconds: 0 },
        out: { type: "file", root: "out", settleSeconds: 0 },
      };
      self.write({ "certcanon.yaml": JSON.stringify({ ...whole, stores: { ...stores, ...whole.stores } }) });
      return self;
    },

    /** One pass, `laterMs` from now. Gives its counts, its log `lines` and its `warnings`. */
    async pass({ laterMs = 0, clock = hastyClock(laterMs), openStore, outboxTraits, ...options } = {}) {
      const loaded = await loadConfig(file);
      // Smaller limits than a real store has are reached sooner.
      if (outboxTraits) Object.assign(loaded.outbox.store.traits, outboxTraits);
      const connection = await connect(loaded, { clock, openStore });
      const lines = [];
      const log = { emit: (event) => lines.push(toLogRecord(event) ?? {}), progress() {} };
      const selected = await selectSyncs(loaded, connection.open, undefined);
      const pass = { config: loaded, connection, log, ...selected, options: { trigger: "cli", ...options } };
      const counts = await runOnePass(pass);
      const warnings = lines.filter(({ code }) => code === "notify_failed" || code === "outbox_failed");
      return { ...counts, lines, warnings };
    },

    /** A pass whose process dies, as far as anybody can tell, at the first call to a store that `isLast` chooses. */
    dyingPass: (isLast) =>
      new Promise((died, reject) => {
        let isDead = false;
        let underWay = 0;
        const never = new Promise(() => {});
        const mortal = (store, method) => async (name, request) => {
          if (isDead) return never;
          underWay++;
          const result = await store[method](name, request).finally(() => underWay--);
          isDead ||= isLast({ method, name });
          if (isDead && !underWay) died();
          return isDead ? never : result;
        };
        async function openStore(entry, context) {
          const store = await entry.open(context);
          return { ...store, read: mortal(store, "read"), write: mortal(store, "write") };
        }
        const after = (ms, action) => systemClock.after(ms, () => isDead || action());
        self.pass({ openStore, clock: { ...systemClock, after } }).then(() => reject(new Error("it lived")), reject);
      }),

    /** Starts a real `sync`, for a test that signals it. */
    start(...args) {
      const child = spawn(process.execPath, [MAIN, "sync", "-c", file, ...args], { stdio: "ignore" });
      onTestFinished(() => void child.kill("SIGKILL"));
      return { child, ended: once(child, "close") };
    },
  };
  return self.configure({});
}
