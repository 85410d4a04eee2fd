import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fakeReceiver, RECEIVER_ENV } from "../../test/support/fakes/receivers.ts";
import { makeDrops, put, scratch } from "../fleet.ts";
import { MAIN, node, sideBySide } from "../processes.ts";
import { ms, report, times } from "../report.ts";

const DROPS = 10_000;

export async function run() {
  const folder = join(scratch, "outbox");
  const file = makeDrops(folder, DROPS);
  const plain = JSON.parse(readFileSync(file, "utf8"));
  const receiver = await fakeReceiver("webhook");
  put(folder, "drops/signing-key", RECEIVER_ENV.SIGNING_KEY);
  const notify = [{ ...receiver.config, secret: "drops:signing-key" }];
  let fewestAnnounced = DROPS;
  let passes = 0;

  async function firstPass(outbox) {
    // A folder for each pass: just after thousands of files are removed, ext4 can take twice as long to create one.
    const stores = { ...plain.stores, out: { type: "file", root: `out-${++passes}` } };
    writeFileSync(file, JSON.stringify({ ...plain, stores, notify, outbox }));
    const pass = await node(MAIN, "sync", "-c", file);
    const announced = new Set(receiver.accepted.splice(0).map(({ json }) => json.data.secret));
    receiver.requests.length = 0;
    fewestAnnounced = Math.min(fewestAnnounced, announced.size);
    return pass;
  }
  const [without, withOutbox] = await sideBySide(
    3,
    () => firstPass(undefined),
    () => firstPass("out:outbox"),
  );
  await receiver.stop();
  const ratio = withOutbox.ms / without.ms;
  const figure = `${ms(withOutbox.ms)} beside ${ms(without.ms)} without, ${times(ratio)}`;
  report("a first pass over 10,000 drops with an outbox", figure, "at most 1.3", ratio <= 1.3);
  report("writes announced", `${fewestAnnounced}`, `${DROPS}`, fewestAnnounced === DROPS);
}
