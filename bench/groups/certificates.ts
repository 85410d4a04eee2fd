// 1,000 certificates in each certificate service: the calls that a pass makes, and how close they come to the rate limits.
// A pass would take minutes, nearly all of it waiting for a quota. So it runs here, on a clock that skips the waits.
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { selectSyncs } from "../../src/cli/select.ts";
import { loadConfig } from "../../src/config/load.ts";
import { runPass } from "../../src/schedule/pass.ts";
import { SyncQueue } from "../../src/schedule/queue.ts";
import { IMPORT_TAG, importRecord } from "../../src/stores/acm/snapshot.ts";
import { chainRecordOf } from "../../src/stores/certificates/chain-record.ts";
import { connect } from "../../src/sync/connect.ts";
import { countOutcomes } from "../../src/sync/result.ts";
import { systemClock } from "../../src/system/clock.ts";
import { fakeAcm } from "../../test/support/fakes/acm.ts";
import { fakeAzureCertificates } from "../../test/support/fakes/azure-certificates.ts";
import { setOf } from "../../test/support/fakes/certificate-service.ts";
import { fakeGcpCertificates } from "../../test/support/fakes/gcp-certificates.ts";
import { authority, issue, pems } from "../../test/support/pki.ts";
import { put, scratch } from "../fleet.ts";
import { note, report } from "../report.ts";

const COUNT = 1000;
/** More than any of the limits allows in one period. */
const RENEWALS = 350;
/** More turns of the event loop than a call over loopback takes. */
const TURNS_UNTIL_IDLE = 50;

const issuing = authority("Bench Issuing CA", authority("Bench Root"));
const leavesFrom = (day, length) =>
  Array.from({ length }, (_, number) => issue(`site${number}.example.test`, issuing, { days: [day, 300] }));

export async function run() {
  const [current, renewed] = [leavesFrom(-20, COUNT), leavesFrom(-10, RENEWALS)];
  for (const start of [fakeAcm, () => fakeAzureCertificates({ tls: false }), fakeGcpCertificates]) {
    const server = await start();
    await measure(server, current, renewed).finally(server.stop);
  }
}

async function measure(server, current, renewed) {
  const { type } = server.config;
  const folder = join(scratch, type);
  const deliver = (leaves) => {
    for (const [number, leaf] of leaves.entries()) put(folder, `site${number}.pem`, pems(leaf, issuing) + leaf.keyPem);
  };
  const stores = { drops: { type: "file", root: ".", settleSeconds: 0 }, out: server.config };
  const syncs = [{ name: "{name}", from: ["drops:{name}.pem"], to: [{ secret: "out:{name}" }] }];
  put(folder, "certcanon.yaml", JSON.stringify({ stores, syncs }));
  deliver(current);
  for (const [number, leaf] of current.entries()) {
    const tags = type === "azure-certificates" ? { "certcanon-chain": chainRecordOf([leaf.der, issuing.der]) } : {};
    const id = server.put(`site${number}`, setOf(leaf, issuing), tags);
    if (type !== "acm") continue;
    // As an import of ours leaves it.
    const ImportedAt = new Date(server.secrets.get(id).imports[0].at);
    server.tags(id)[IMPORT_TAG] = importRecord(setOf(leaf, issuing), { ImportedAt });
  }

  const config = await loadConfig(join(folder, "certcanon.yaml"));
  const { clock, skipWaitsOf, restore } = skippingClock(server);
  // The stores stay open from one pass to the next, as they do in the daemon.
  const connection = await connect(config, { clock });
  const queue = new SyncQueue(connection, {
    concurrency: config.concurrency,
    listener: { onWritten() {}, onFinished() {} },
  });
  const planned = (await selectSyncs(config, connection.open)).syncs;

  async function pass(outcome, count) {
    const [callsBefore, startedAt] = [server.calls.length, clock.now()];
    const counts = countOutcomes(await skipWaitsOf(runPass(queue, planned, { trigger: "schedule" })));
    if (counts[outcome] !== count) throw new Error(`a pass on ${type} ended with ${JSON.stringify(counts)}`);
    const each = (server.calls.length - callsBefore) / count;
    const seconds = (clock.now() - startedAt) / 1000;
    const waiting = `${seconds.toFixed(0)} s of waiting`;
    return { each, seconds, text: `${each.toFixed(3)} calls for each certificate ${outcome}, ${waiting}` };
  }

  const cold = await pass("unchanged", COUNT);
  const later = await pass("unchanged", COUNT);
  deliver(renewed);
  const rotation = await pass("written", RENEWALS);
  await connection.stores.close();
  restore();

  const [coldTarget, isColdMet] =
    type === "acm" ? ["under 30 s", cold.seconds < 30] : ["about 2 calls at most", cold.each < 2.1];
  report(`${type}, cold idle pass over 1,000`, cold.text, coldTarget, isColdMet);
  const [target, isMet] =
    cold.each > 1 ? ["fewer calls", later.each < cold.each] : ["no more", later.each <= cold.each];
  report(`${type}, the daemon's next pass`, later.text, target, isMet);
  note(`${type}, a pass with ${RENEWALS} renewals: ${rotation.text}`);
  for (const limit of server.limits) {
    const peak = server.peak(limit);
    report(
      `${type}, peak of ${limit.title}`,
      `${peak} in ${limit.seconds} s`,
      `at most ${limit.calls}`,
      peak <= limit.calls,
    );
  }
}

/** A clock that stands still while calls are under way, and then jumps to the end of the earliest wait. */
function skippingClock(server) {
  const startedAt = Date.now();
  const waits = [];
  let elapsed = 0;
  const clock = {
    ...systemClock,
    now: () => startedAt + elapsed,
    sleep: (ms) => new Promise((wake) => waits.push({ until: elapsed + ms, wake })),
  };
  server.now = clock.now;
  // Quotas are booked on this clock.
  performance.now = () => elapsed;

  async function idle() {
    for (let quietTurns = 0; quietTurns < TURNS_UNTIL_IDLE; quietTurns++) {
      const calls = server.calls.length;
      await nextTurn();
      if (server.calls.length > calls) quietTurns = 0;
    }
  }

  async function skipWaitsOf(work) {
    let isDone = false;
    const result = work.finally(() => {
      isDone = true;
    });
    while (!isDone) {
      await idle();
      const earliest = waits.sort((a, b) => a.until - b.until).shift();
      elapsed = Math.max(elapsed, earliest?.until ?? 0);
      earliest?.wake();
    }
    return result;
  }
  return { clock, skipWaitsOf, restore: () => delete performance.now };
}
