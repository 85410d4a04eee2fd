import type { FailureCode, RefusalCode } from "./codes.ts";
import { describeUnexpected, Refusal, StoreError } from "./errors.ts";

/** Why a destination was not written. */
export type Fault =
  | { outcome: "refused"; code: RefusalCode; message: string }
  | { outcome: "failed"; code: FailureCode; message: string };

export const refused = (code: RefusalCode, message: string): Fault => ({ outcome: "refused", code, message });
export const failed = (message: string): Fault => ({ outcome: "failed", code: "store_error", message });

export const isFault = (value: unknown): value is Fault =>
  typeof value === "object" && value !== null && "outcome" in value && "code" in value;

export function toFault(error: unknown): Fault {
  if (error instanceof Refusal) return refused(error.code, error.message);
  if (error instanceof StoreError) return failed(error.message);
  const message = `a bug in certcanon: ${describeUnexpected(error)}. Please report this line.`;
  return { outcome: "failed", code: "internal_error", message };
}

export const toError = (fault: Fault): Error =>
  fault.outcome === "refused" ? new Refusal(fault.code, fault.message) : new StoreError(fault.message);
