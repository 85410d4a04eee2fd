import { existsSync, lstatSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { describeFileError, errorCode, Refusal, StoreError } from "../../model/errors.ts";
import type { Snapshot, Store } from "../store.ts";
import type { FileOptions } from "./definition.ts";
import { readSettled } from "./drop.ts";
import { checkLimits, fingerprint, listFiles, statOrNothing, unlessMissing } from "./listing.ts";
import { VersionedFile } from "./versions.ts";
import { DropWatch } from "./watch.ts";

/** Some file systems keep whole seconds, so a younger file could change again and keep its times. */
const TIMESTAMP_GRAIN_MS = 2000;

export function open({ root, create, settleSeconds, followOutside }: FileOptions): Store {
  let dropWatch: DropWatch | undefined;
  const pathOf = (name: string) => (name ? `${root}/${name}` : root);

  function isReachable(target: string): boolean {
    const isUnder = (folder: string) => `${target}/`.startsWith(folder.replace(/\/?$/, "/"));
    return followOutside || isUnder(root) || isUnder(realpathSync.native(root));
  }

  function checkTarget(target: string, name = ""): void {
    if (isReachable(target)) return;
    const cure = "Move the root up, or set `followOutside: true` on the store.";
    throw new Refusal("source_missing", `${name || "it"} links to ${target}, outside the store's root. ${cure}`);
  }

  function read(name: string): Snapshot {
    const path = pathOf(name);
    const stats = statOrNothing(path, lstatSync);
    const target = stats?.isSymbolicLink() ? statOrNothing(path) : stats;
    const unwritable = stats?.isSymbolicLink() ? "it is a symlink. Name the file that it points to." : undefined;
    if (!target) return { state: "absent", unwritable };
    if (!target.isFile()) return { state: "blocked", reason: "is a folder or a device. Name a file." };
    if (!isReachable(realpathSync.native(path))) {
      throw new Refusal("unstorable", "it links outside the store's root. Set `followOutside: true` to allow that.");
    }
    checkLimits("", target.size);
    const content = readFileSync(path);
    return { state: "present", content, version: `${new VersionedFile(root, name).numberOf(content)}`, unwritable };
  }

  async function makeFolderFor(path: string): Promise<void> {
    await mkdir(root, { recursive: true });
    let existing = dirname(path);
    while (!statOrNothing(existing)) existing = dirname(existing);
    if (!isReachable(realpathSync.native(existing))) {
      throw new Refusal("unstorable", "its folder links outside the store's root. Set `followOutside: true`.");
    }
    await mkdir(dirname(path), { recursive: true });
  }

  return {
    read: (name) => worded("read", () => read(name)),

    write: (name, { content, base }) =>
      worded("write", async () => {
        if (statOrNothing(pathOf(name), lstatSync)?.isSymbolicLink())
          throw new Refusal("unstorable", "it is a symlink.");
        if (base.state === "absent" && !create) {
          throw new StoreError("the file does not exist and the store has `create: false`. Create it, empty.");
        }
        await makeFolderFor(pathOf(name));
        const replaced = base.state === "present" ? (base.content as Buffer) : undefined;
        return new VersionedFile(root, name).replace(replaced, content as Buffer);
      }),

    list: (prefix) =>
      worded("list", () => {
        const folder = prefix.slice(0, prefix.lastIndexOf("/") + 1);
        if (!statOrNothing(pathOf(folder))?.isDirectory()) return [];
        return readdirSync(pathOf(folder), { withFileTypes: true })
          .filter(({ name }) => !name.startsWith(".") && (folder + name).startsWith(prefix))
          .map((entry) => {
            const name = folder + entry.name;
            return entry.isDirectory() || (entry.isSymbolicLink() && linksToFolder(pathOf(name))) ? `${name}/` : name;
          });
      }),

    readDrop: (name, skip) =>
      worded("read", () =>
        readSettled(() => {
          const path = unlessMissing(() => realpathSync.native(pathOf(name)));
          if (!path) return undefined;
          checkTarget(path);
          return listFiles(path, { skip, checkTarget });
        }, settleSeconds * 1000),
      ),

    async *history(name) {
      const file = new VersionedFile(root, name);
      const current = await worded("read", () => read(name));
      for (const number of await worded("read", () => file.numbers())) {
        if (current.state === "present" && number >= Number(current.version)) continue;
        yield { state: "present", version: `${number}`, content: await worded("read", () => file.archived(number)) };
      }
    },

    watch(target, listener) {
      dropWatch ??= new DropWatch(root, settleSeconds * 1000);
      return dropWatch.add(target, listener);
    },

    async stamp(name) {
      try {
        const listing = listFiles(pathOf(name));
        if (!listing) return "absent";
        const isFresh = listing.stats.some(({ ctimeMs }) => ctimeMs > Date.now() - TIMESTAMP_GRAIN_MS);
        return isFresh ? undefined : fingerprint(listing);
      } catch {
        // The read that follows reports it.
        return undefined;
      }
    },
  };
}

/** One link that cannot be followed must not fail the listing that all of a pattern's syncs rest on. */
const linksToFolder = (path: string): boolean => existsSync(`${path}/`);

async function worded<T>(action: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Refusal || !errorCode(error)) throw error;
    const { path = "the file" } = error as NodeJS.ErrnoException;
    throw new StoreError(`cannot ${action} ${path}: ${describeFileError(error)}.`);
  }
}
