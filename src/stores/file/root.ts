import { existsSync, readdirSync, realpathSync } from "node:fs";
import { statOrNothing } from "./disk.ts";

/** A store's folder: where its names lie, and how far symlinks may lead from it. */
export class Root {
  readonly path: string;
  readonly #followOutside: boolean;

  constructor(path: string, followOutside: boolean) {
    this.path = path;
    this.#followOutside = followOutside;
  }

  pathOf(name: string): string {
    return name ? `${this.path}/${name}` : this.path;
  }

  /** Takes a path that has no symlink in it. */
  allows(realPath: string): boolean {
    const isUnder = (folder: string) => `${realPath}/`.startsWith(folder.replace(/\/?$/, "/"));
    return this.#followOutside || isUnder(this.path) || isUnder(realpathSync.native(this.path));
  }

  /** Takes a path that exists. */
  allowsTargetOf(path: string): boolean {
    return this.allows(realpathSync.native(path));
  }

  /** The names that start with `prefix`, up to the next `/`. A folder's name ends with one. */
  list(prefix: string, withHidden = false): string[] {
    const folder = prefix.slice(0, prefix.lastIndexOf("/") + 1);
    if (!statOrNothing(this.pathOf(folder))?.isDirectory()) return [];
    return readdirSync(this.pathOf(folder), { withFileTypes: true })
      .filter(({ name }) => (withHidden ? folder + name !== ".versions" : !name.startsWith(".")))
      .filter(({ name }) => (folder + name).startsWith(prefix))
      .map((entry) => {
        const name = folder + entry.name;
        // existsSync never throws, so one link that cannot be followed does not fail the listing.
        const isFolder = entry.isDirectory() || (entry.isSymbolicLink() && existsSync(`${this.pathOf(name)}/`));
        return isFolder ? `${name}/` : name;
      });
  }
}
