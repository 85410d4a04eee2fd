// Preloaded into certcanon. Every change to a file store becomes visible by a rename, so these are the points to die at.
const fs = require("node:fs");

const { renameSync } = fs;
let left = Number(process.env.KILL_AT_RENAME);
fs.renameSync = (...paths) => {
  renameSync(...paths);
  if (--left === 0) process.kill(process.pid, "SIGKILL");
};
require("node:module").syncBuiltinESMExports();
