import type { RefusalCode } from "./codes.ts";

// The messages of these errors are written by us and are the only ones logged: parsers and SDKs quote their input.

/** Material that we will not publish. The message names the file or secret, the cause and the fix. */
export class Refusal extends Error {
  readonly code: RefusalCode;

  constructor(code: RefusalCode, message: string) {
    super(message);
    this.code = code;
  }
}

/** A store denied a call, could not be reached or stayed throttled. */
export class StoreError extends Error {}

/** A wrong command line or config: exit status 2. */
export class UsageError extends Error {}

/** Says where an error that we did not word came from, without its message. */
export function describeUnexpected(error: unknown): string {
  if (!(error instanceof Error)) return "an unknown error";
  const frames = error.stack?.slice(error.stack.indexOf(error.message) + error.message.length);
  const frame = frames?.match(/^ {4}at (.+)$/m)?.[1];
  return frame ? `${error.name} at ${frame}` : error.name;
}

export const errorCode = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

const FILE_ERRORS: Record<string, string> = {
  ENOENT: "there is no such file",
  EACCES: "permission is denied; check its owner and mode",
  EPERM: "the operation is not permitted; check its owner and mode",
  EROFS: "the file system is read-only; mount it writable",
  ENOSPC: "the disk is full; free some space",
  EISDIR: "it is a folder",
  ENOTDIR: "a file stands where its path needs a folder",
  EEXIST: "a file stands where its path needs a folder",
  ELOOP: "its symlinks form a loop",
  ENAMETOOLONG: "the name is too long",
};

export function describeFileError(error: unknown): string {
  const code = errorCode(error);
  return code ? `${FILE_ERRORS[code] ?? "the file system refused"} (${code})` : describeUnexpected(error);
}
