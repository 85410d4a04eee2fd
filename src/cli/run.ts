import { loadConfig } from "../config/load.ts";
import { type Daemon, startDaemon } from "../daemon/daemon.ts";
import type { Shard } from "../plan/plan.ts";
import { openLog } from "../report/log.ts";
import type { Io } from "../system/io.ts";
import { keepDaemonSmall } from "./memory.ts";
import { withStopSignal } from "./signals.ts";

export function run({ shard, config: file }: { config: string; shard?: Shard }, io: Io): Promise<number> {
  keepDaemonSmall();
  return withStopSignal(async (stop) => {
    const log = openLog(io, { timed: true });
    const starting: Promise<Daemon> = loadConfig(file).then((config) => startDaemon({ config, log, shard }));
    // The config may already have been read, so a signal during the start reloads it afterwards. A failed start is reported below.
    process.on("SIGHUP", () => starting.then(({ reload }) => reload()).catch(() => {}));
    const daemon = await starting;
    await daemon.stop(await stop);
    return 0;
  });
}
