import { StoreError } from "../../model/errors.ts";

/** For `catch`, on a call that may fail without harm. */
export function unlessStoreError(error: unknown): undefined {
  if (!(error instanceof StoreError)) throw error;
}
