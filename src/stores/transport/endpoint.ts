import { readFile } from "node:fs/promises";
import { StoreError } from "../../model/errors.ts";

/** An address on this host is an emulator: no credentials are looked up for it. */
export const isLoopback = (url: string): boolean =>
  /^(127(\.\d+){3}|\[::1\]|(.+\.)?localhost)$/.test(new URL(url).hostname);

/** Reads the file that a store's option names. */
export const readOptionFile = (option: string, path: string): Promise<string> =>
  readFile(path, "utf8").catch(({ code }: NodeJS.ErrnoException) => {
    throw new StoreError(`${option} ${path} cannot be read (${code}); check the path and its mode`);
  });
