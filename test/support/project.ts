// A scratch project with a config and file stores, driven through the CLI's `main` in this process.
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Writable } from "node:stream";
import { expect } from "vitest";
import { stringify } from "yaml";
import { main } from "../../src/cli/program.ts";
import { scratch, writeFiles } from "./cli.ts";
import { authority, issue, pems } from "./pki.ts";

export const root = authority("Example Root");
export const issuing = authority("Example Issuing CA", root);

/** A leaf of `issuing` that began `age` days ago and is valid for a year. */
export const site = (age = 10, { subject = "www.example.test", ...options } = {}) =>
  issue(subject, issuing, { days: [-age, 365 - age], ...options });

/** A leaf with its chain and key, as format `combined` has them. */
export const combined = (leaf) => pems(leaf, issuing) + leaf.keyPem;

const collecting = (chunks) =>
  new Writable({
    write(chunk, _encoding, done) {
      chunks.push(chunk);
      done();
    },
  });

/** Like `certcanon` of cli.ts without the cost of a process. */
export async function inProcess(...args) {
  const [out, err] = [[], []];
  const io = { stdin: new PassThrough().end(), stdout: collecting(out), stderr: collecting(err) };
  const status = await main(["node", "certcanon", ...args], io);
  const bytes = Buffer.concat(out);
  const lines = () => bytes.toString().split("\n").filter(Boolean);
  const events = (name = undefined) =>
    lines()
      .map((line) => JSON.parse(line))
      .filter((line) => !name || line.event === name);
  return { status, bytes, stdout: bytes.toString(), stderr: err.join(""), events };
}

const fileStore = (folder) => ({ type: "file", root: folder, settleSeconds: 0 });

/** The sync that `project` starts each one from. */
export const SHOP = { name: "shop", from: ["drops:shop"], to: [{ secret: "store:shop" }] };

/** The stores `drops` and `store` are the folders of those names. `syncs` is one sync or several, less `SHOP`'s keys. */
export function project(syncs = {}, files = {}, stores = {}) {
  const folder = scratch(files);
  const path = (name) => join(folder, name);
  const config = path("certcanon.yaml");
  const self = {
    path,
    config,
    configure(syncs, topLevel = {}) {
      const all = { drops: fileStore("drops"), store: fileStore("store"), ...stores };
      self.put({
        "certcanon.yaml": stringify({
          ...topLevel,
          stores: all,
          syncs: [syncs].flat().map((one) => ({ ...SHOP, ...one })),
        }),
      });
      return self;
    },
    put(files) {
      writeFiles(folder, files);
      return self;
    },
    /** Replaces the folder drops/shop with one file, or with several. */
    drop(content) {
      rmSync(path("drops/shop"), { recursive: true, force: true });
      writeFiles(
        path("drops/shop"),
        typeof content === "string" || Buffer.isBuffer(content) ? { "site.pem": content } : content,
      );
      return self;
    },
    read: (name = "store/shop") => (existsSync(path(name)) ? readFileSync(path(name), "utf8") : undefined),
    /** Every file in `store` with its bytes, earlier versions included. */
    contents: () => contentsOf(path("store")),
    run: (command, ...args) => inProcess(command, "-c", config, ...args),
    sync: (...args) => self.run("sync", ...args),

    /** Runs a pass that must write, and gives its `written` lines. */
    async writes(...args) {
      const { status, events } = await self.sync(...args);
      expect([...events("refused"), ...events("failed")]).toEqual([]);
      expect(status).toBe(0);
      expect(events("written")).not.toEqual([]);
      return events("written");
    },
    /** Runs a pass that must find nothing to do. */
    async idles(...args) {
      const { status, events } = await untouched(self, args);
      expect(events().filter(({ event }) => event !== "warning")).toMatchObject([{ event: "pass", written: 0 }]);
      expect(status).toBe(0);
    },
    /** Runs a pass that must hold back for this one reason and leave the store as it was, and gives the message. */
    async refuses(code, ...args) {
      const { status, events } = await untouched(self, args);
      const errors = events().filter(({ level }) => level === "error");
      expect([...new Set(errors.map((line) => line.code))]).toEqual([code]);
      expect(status).toBe(1);
      return errors.map(({ msg }) => msg).join("\n");
    },
  };
  return self.configure(syncs);
}

async function untouched(project, args) {
  const before = project.contents();
  const result = await project.sync(...args);
  const after = project.contents();
  // A secret in place gets its mark, and a copy of the accepted version, with no change to the secret itself.
  const isMarked = Object.keys(after).some((path) => path.includes("/.accepted"));
  const live = (contents) => Object.entries(contents).filter(([path]) => !isMarked || !path.startsWith(".versions/"));
  expect(live(after)).toEqual(live(before));
  return result;
}

function contentsOf(folder) {
  const entries = existsSync(folder) ? readdirSync(folder, { recursive: true, withFileTypes: true }) : [];
  const paths = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(paths.map((path) => [path.slice(folder.length + 1), readFileSync(path, "latin1")]));
}
