import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { writeFiles } from "../support/cli.ts";
import { acceptedContract } from "./accepted-contract.ts";
import { storeContract } from "./contract.ts";

const root = mkdtempSync(join(tmpdir(), "certcanon-"));
afterAll(() => rmSync(root, { recursive: true }));
const read = (...path) => (existsSync(join(root, ...path)) ? readFileSync(join(root, ...path), "utf8") : undefined);

const disk = {
  config: { type: "file", root, settleSeconds: 0 },
  put: (name, value) => writeFiles(root, { [name]: value }),
  current: read,
  versions: (name) =>
    readdirSync(join(root, ".versions", name))
      .filter(Number)
      .map((number) => read(".versions", name, number)),
};
storeContract(() => disk);
acceptedContract(() => disk);
