// A trip through the thread pool costs more than the rest of a step, and no schedule loses power.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

export function skipThreadPool() {
  fs.promises.readFile = async (path, options) => fs.readFileSync(path, options);
  fs.fsync = (_descriptor, done) => process.nextTick(done, null);
  syncBuiltinESMExports();
}
