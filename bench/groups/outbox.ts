import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runOnePass } from "../../src/cli/one-pass.ts";
import { selectSyncs } from "../../src/cli/select.ts";
import { loadConfig } from "../../src/config/load.ts";
import { connect } from "../../src/sync/connect.ts";
import { systemClock } from "../../src/system/clock.ts";
import { fakeAws } from "../../test/support/fakes/aws.ts";
import { fakeReceiver, RECEIVER_ENV } from "../../test/support/fakes/receivers.ts";
import { makeDrops, put, scratch } from "../fleet.ts";
import { idleSync, MAIN, node, sideBySide, withDaemon } from "../processes.ts";
import { ms, note, report, times } from "../report.ts";

const DROPS = Number(process.env.BENCH_DROPS ?? 10_000);
const PASSES = Math.min(DROPS, 36 * 60);
const MINUTE = 60_000;
const count = (number) => number.toLocaleString("en");

export async function run() {
  const folder = join(scratch, "outbox");
  const file = makeDrops(folder, DROPS);
  const plain = JSON.parse(readFileSync(file, "utf8"));
  const [receiver, aws] = [await fakeReceiver("webhook"), await fakeAws()];
  put(folder, "drops/signing-key", RECEIVER_ENV.SIGNING_KEY);
  const notify = [{ ...receiver.config, secret: "drops:signing-key" }];
  let roots = 0;

  /** A folder for each pass: just after thousands of files are removed, ext4 can take twice as long to create one. */
  function configure(changes) {
    const stores = { ...plain.stores, out: { type: "file", root: `out-${++roots}` }, aws: aws.config };
    writeFileSync(file, JSON.stringify({ ...plain, stores, ...changes }));
  }
  function takeAnnounced() {
    receiver.requests.length = 0;
    return new Set(receiver.accepted.splice(0).map(({ json }) => json.data.sync)).size;
  }

  let fewestAnnounced = DROPS;
  const firstPass = (changes) => async () => {
    configure(changes);
    const pass = await node(MAIN, "sync", "-c", file);
    if (changes.notify) fewestAnnounced = Math.min(fewestAnnounced, takeAnnounced());
    return pass;
  };
  const [silent, unsaved, announced] = await sideBySide(
    3,
    ...[{}, { notify, outbox: false }, { notify }].map(firstPass),
  );
  for (const [what, other] of Object.entries({ "no `notify`": silent, "`outbox: false`": unsaved })) {
    const ratio = announced.ms / other.ms;
    const figure = `${ms(announced.ms)} beside ${ms(other.ms)} with ${what}, ${times(ratio)}`;
    report(`a first pass over ${count(DROPS)} drops, announced`, figure, "at most 1.3", ratio <= 1.3);
  }
  report("writes announced", count(fewestAnnounced), count(DROPS), fewestAnnounced === DROPS);

  // The worst case: scheduled passes begin while the first is still under way.
  configure({ notify, outbox: "aws:outbox", schedule: "*/30 * * * * *" });
  receiver.before = () => ({ status: 503 });
  const peakMb = await withDaemon(file, async ({ next, pid }) => {
    await next("pass", "start");
    await systemClock.sleep(5000);
    return readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1] / 1000;
  });
  report(
    `the daemon, with a receiver down for ${count(DROPS)} writes`,
    `${peakMb.toFixed(0)} MB`,
    "under 250",
    peakMb < 250,
  );
  receiver.before = undefined;
  await node(MAIN, "sync", "-c", file);
  const recovered = takeAnnounced();
  report("of those, announced from an AWS outbox afterwards", count(recovered), count(DROPS), recovered === DROPS);

  aws.calls = [];
  await idleSync(file, DROPS);
  const [reads, writes] = [aws.calls.length - aws.writes().length, aws.writes().length];
  const mostReads = Math.max(DROPS / 1000, 2);
  report(
    "the outbox in an idle pass",
    `${reads} reads, ${writes} writes`,
    `at most ${mostReads}, and 0`,
    reads <= mostReads && !writes,
  );

  await passEveryMinute(plain, notify, receiver, aws);
  await Promise.all([receiver.stop(), aws.stop()]);
}

/** The worst case: a new process each minute, on a clock of its own, and each has a write to announce. */
async function passEveryMinute(plain, notify, receiver, aws) {
  aws.reset();
  Object.assign(process.env, { AWS_ACCESS_KEY_ID: "bench", AWS_SECRET_ACCESS_KEY: "bench" });
  const file = join(scratch, "outbox", "certcanon.yaml");
  const stores = { ...plain.stores, out: { type: "file", root: "out-minutes" }, aws: aws.config };
  const putsOf = new Map();
  let failures = 0;
  for (let minute = 0; minute < PASSES; minute++) {
    const syncs = [{ name: `site${minute}`, from: `drops:site${minute}`, to: [{ secret: `out:site${minute}` }] }];
    writeFileSync(file, JSON.stringify({ stores, syncs, notify, outbox: "aws:outbox" }));
    const config = await loadConfig(file);
    const connection = await connect(config, { clock: { ...systemClock, now: () => Date.now() + minute * MINUTE } });
    const selected = await selectSyncs(config, connection.open);
    const log = { emit() {}, progress() {} };
    failures += (await runOnePass({ config, connection, log, ...selected, options: { trigger: "cli" } })).failed;
    for (const { name, write } of aws.calls.splice(0))
      if (write) putsOf.set(name, [...(putsOf.get(name) ?? []), minute]);
  }
  const inDay = (minutes, start) => minutes.filter((minute) => minute >= start && minute < start + 24 * 60).length;
  const most = Math.max(...[...putsOf.values()].flatMap((minutes) => minutes.map((start) => inDay(minutes, start))));
  const isMet = most <= 100 && !failures && receiver.accepted.length === PASSES;
  report(
    `an AWS outbox, with a write in each of ${count(PASSES)} passes a minute apart`,
    `at most ${most} versions of a secret in a day`,
    "at most 100",
    isMet,
  );
  note(`It used ${putsOf.size} secrets, and announced ${count(receiver.accepted.length)} writes.`);
}
