// Stands in for the file store's thread, which would work outside the schedule's steps. No schedule loses power.
import { localRunner } from "../../../src/stores/file/operations.ts";

export function ThreadRunner(options) {
  return localRunner(options, async () => {});
}
