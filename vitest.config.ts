import { defineConfig } from "vitest/config";

const setupFiles = ["test/support/offline.ts"];
const unit = { setupFiles, testTimeout: 120_000, hookTimeout: 120_000 };
/** These replace a module, and so need modules of their own. */
const MOCKING = ["test/cli/verify.test.ts", "test/schedule/result-cache.test.ts"];

export default defineConfig({
  test: {
    projects: [
      // A worker loads the product and the SDKs once for all its files, which saves about a second a file.
      {
        test: {
          ...unit,
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/peers/**", ...MOCKING],
          isolate: false,
        },
      },
      { test: { ...unit, name: "unit-isolated", include: MOCKING } },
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
    maxWorkers: 2,
  },
});
