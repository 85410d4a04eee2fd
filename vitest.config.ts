import { defineConfig } from "vitest/config";

const setupFiles = ["test/support/offline.ts"];
// The machine's own CAs would count as public ones, and each child process would parse them at its start.
const env = { NODE_EXTRA_CA_CERTS: "" };
const unit = { setupFiles, env, testTimeout: 120_000, hookTimeout: 120_000 };
/** These replace a module, and so need modules of their own. */
const MOCKING = ["test/cli/verify.test.ts", "test/schedule/result-cache.test.ts"];
/** Vitest starts the largest files first, and these are small but slow. */
const SLOW = ["test/simulation/faults.test.ts", "test/daemon/bad-renewal.test.ts"];

export default defineConfig({
  test: {
    projects: [
      // Projects start in the order of their names. This one is first, so that the run ends with the shortest files.
      { test: { ...unit, name: "unit-isolated", include: [...MOCKING, ...SLOW] } },
      // A worker loads the product and the SDKs once for all its files, which saves about a second a file.
      {
        test: {
          ...unit,
          name: "unit-shared",
          include: ["test/**/*.test.ts"],
          exclude: ["test/peers/**", ...MOCKING, ...SLOW],
          isolate: false,
        },
      },
      {
        test: {
          name: "peers",
          include: ["test/peers/**/*.test.ts"],
          setupFiles,
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
    ],
    // Tests of the daemon mostly wait for its timers, so it takes this many workers to keep two cores busy.
    maxWorkers: 4,
  },
});
