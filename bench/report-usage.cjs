// Preloaded into a measured process, to report its peak resident set in KiB and its CPU time in microseconds.
const { readFileSync, writeSync } = require("node:fs");

// On Linux, getrusage gives a child at least the size that its parent had at the fork.
const peak = () =>
  process.platform === "linux"
    ? readFileSync("/proc/self/status", "utf8").match(/^VmHWM:\s*(\d+)/m)[1]
    : process.resourceUsage().maxRSS;

process.on("exit", () => {
  const { user, system } = process.cpuUsage();
  writeSync(2, `\npeak ${peak()}\ncpu ${user + system}\n`);
});
