// A thread protects a pass from a file call that hangs, but costs a short command a fifth of its CPU time. So outside
// the daemon, a store on a local disk works on the main thread for as long as no call would wait.
import { fsync, lstatSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { errorCode } from "../../model/errors.ts";
import type { FileOptions } from "./definition.ts";
import { statOrNothing } from "./disk.ts";
import { type ArgumentsOf, localRunner, type OperationName, type ResultOf, type Runner } from "./operations.ts";

/** File systems that depend on no server and on no other process. */
const LOCAL_TYPES = /^(ext[234]|xfs|btrfs|zfs|f2fs|tmpfs|ramfs|overlay|squashfs|erofs)$/;

export async function chooseRunner(options: FileOptions, isDaemon = false): Promise<Runner> {
  const startThread = async () => new (await import("./thread/runner.ts")).ThreadRunner(options);
  if (isDaemon || !isOnLocalDisk(options)) return startThread();

  const local = localRunner(options, promisify(fsync));
  let thread: Promise<Runner> | undefined;
  return {
    async run<Name extends OperationName>(operation: Name, ...args: ArgumentsOf<Name>): Promise<ResultOf<Name>> {
      try {
        return await local.run(operation, ...args);
      } catch (error) {
        // Another process, such as a file server, has a lease on the file, and opening it means waiting for that one.
        if (errorCode(error) !== "EAGAIN") throw error;
        thread ??= startThread();
        return (await thread).run(operation, ...args);
      }
    },
    watch: local.watch,
    async close() {
      await local.close();
      await (await thread)?.close();
    },
  };
}

/** False wherever that cannot be told without touching a file system that might hang. */
function isOnLocalDisk({ root, followOutside }: FileOptions): boolean {
  try {
    if (followOutside || !hasOnlyLocalMounts(root, readFileSync("/proc/self/mounts", "utf8"))) return false;
    // A symlink on the way to the root could lead to any mount. From the top down, none is followed.
    return !pathsDownTo(root).some((path) => statOrNothing(path, lstatSync)?.isSymbolicLink());
  } catch {
    return false;
  }
}

/** Takes the text of /proc/self/mounts. Every mount on the way to the root, and every one below it, must be local. */
export function hasOnlyLocalMounts(root: string, mounts: string): boolean {
  const contains = (folder: string, path: string) => `${path}/`.startsWith(folder.replace(/\/?$/, "/"));
  return mounts
    .trim()
    .split("\n")
    .every((line) => {
      const [, escaped = "", type = ""] = line.split(" ");
      const point = escaped.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
      return LOCAL_TYPES.test(type) || !(contains(point, root) || contains(root, point));
    });
}

const pathsDownTo = (path: string): string[] => (path === dirname(path) ? [] : [...pathsDownTo(dirname(path)), path]);
