// What a whole `certcanon sync` promises on any remote store.
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { certcanon, scratch, writeFiles } from "../support/cli.ts";
import { authority, bundleFormat, crlf, issue, jsonFormat, pems } from "../support/pki.ts";
import { inProcess } from "../support/project.ts";
import { freshName, traitsOf } from "./contract.ts";

export const issuer = authority("Issuing CA", authority("Root CA"));
export const leaf = issue("shop.example.test", issuer);
export const dropOf = (certificate) => crlf(`Your order\n${pems(issuer, certificate)}${certificate.traditionalKeyPem}`);

/** A config with the file store `drops` and these servers, and the function that runs one pass of it. */
export function remoteProject(servers, syncs, drops = {}) {
  const remote = Object.entries(servers).map(([name, { config }]) => [name, config]);
  const stores = { drops: { type: "file", root: "drops", settleSeconds: 0 }, ...Object.fromEntries(remote) };
  const folder = scratch({ "certcanon.yaml": JSON.stringify({ stores, syncs }) });
  const drop = (files) => writeFiles(join(folder, "drops"), files);
  drop(drops);
  const env = Object.assign({ LOG_LEVEL: "debug" }, ...Object.values(servers).map((server) => server.env));
  const config = join(folder, "certcanon.yaml");
  return { config, env, drop, pass: (...flags) => certcanon(["sync", "-c", config, ...flags], { env }) };
}

/** The same without the cost of a process. */
export function remoteProjectInProcess(servers, syncs, drops = {}) {
  const { config, env, drop } = remoteProject(servers, syncs, drops);
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  return { drop, pass: (...flags) => inProcess("sync", "-c", config, ...flags) };
}

export const summary = ({ status, events }) => ({ status, ...events("pass")[0] });

/** `swaps` says whether the store has a compare-and-swap. */
export function passContract(server, { swaps }) {
  describe(`a pass on ${server.config.type}`, () => {
    afterEach(() => server.heal());
    const holdsFields = traitsOf(server.config.type).valueType === "fields";
    const destination = (name, format) => ({
      secret: `remote:${name}`,
      ...(holdsFields ? { fields: { value: format } } : { format }),
    });
    const stored = (certificate) => certificate.pem + issuer.pem + certificate.keyPem;

    function oneDrop() {
      const name = freshName();
      const syncs = [{ name: "shop", from: ["drops:shop.pem"], to: [destination(name, "combined")] }];
      return { name, ...remoteProjectInProcess({ remote: server }, syncs, { "shop.pem": dropOf(leaf) }) };
    }

    test("A→B→A ends on A, and lost replies make no duplicate", async () => {
      const { name, drop, pass } = oneDrop();
      const other = issue("shop.example.test", issuer);
      for (const certificate of [leaf, other, leaf]) {
        drop({ "shop.pem": dropOf(certificate) });
        server.inject("lose", 1, ({ write, operation }) => write && (operation !== "CreateSecret" || swaps));
        const result = await pass();
        expect(summary(result)).toMatchObject({ status: 0, written: 1 });
        expect(result.events("written")[0].sha256).toBe(certificate.sha256);
      }
      expect(server.calls.filter((call) => call.name === name && call.fault === "lose")).toHaveLength(3);
      expect(await server.versions(name)).toEqual([leaf, other, leaf].map(stored));
      expect(await server.current(name)).toBe(stored(leaf));
    });

    test("an idle pass makes at most one read a secret, and no write", async () => {
      const prefix = freshName();
      const names = Array.from({ length: 20 }, (_, index) => `${index}`);
      for (const name of names) await server.put(`${prefix}-${name}`, stored(leaf));
      const syncs = [{ name: "{name}", from: ["drops:{name}.pem"], to: [destination(`${prefix}-{name}`, "combined")] }];
      const drops = Object.fromEntries(names.map((name) => [`${name}.pem`, dropOf(leaf)]));
      const before = server.calls.length;
      expect(summary(await remoteProjectInProcess({ remote: server }, syncs, drops).pass())).toMatchObject({
        status: 0,
        unchanged: 20,
      });
      const calls = server.calls.slice(before).filter(({ url }) => !url?.endsWith("/renew-self"));
      expect(calls.length).toBeLessThanOrEqual(20);
      expect(calls.filter((call) => call.write)).toEqual([]);
    });

    if (swaps) {
      test.each(["missing", "present"])("three racing passes make one version when the secret is %s", async (state) => {
        const { name, pass } = oneDrop();
        const earlier = state === "present" ? [stored(issue("shop.example.test", issuer, { days: [-99, 99] }))] : [];
        for (const value of earlier) await server.put(name, value);
        // All three have decided to write before any write lands.
        const writers = () => server.writes().filter((call) => call.name === name).length;
        server.before = ({ write }) => write && vi.waitUntil(() => writers() >= 3, 60_000);
        const results = await Promise.all([pass(), pass(), pass()]);
        expect(results.map(({ status }) => status)).toEqual([0, 0, 0]);
        expect(await server.versions(name)).toEqual([...earlier, stored(leaf)]);
      });
    }

    test("a CA appended before any call of an in-place repair survives", async () => {
      const [first, second, appended] = ["First", "Second", "Appended"].map((subject) => authority(subject));
      // The job appends to secret N just before the Nth call about it. The last is past the end of any repair.
      const names = Array.from({ length: 24 }, freshName);
      for (const name of names) await server.put(name, `${first.pem}\n${second.pem.trimEnd()}`);
      const appends = new Map();
      server.before = async ({ name }) => {
        if (!name || server.calls.filter((call) => call.name === name).length !== names.indexOf(name) + 1) return;
        appends.set(name, await server.put(name, `${await server.current(name)}\n\n${appended.pem}`));
      };
      const syncs = names.map((name) => ({
        name,
        kind: "bundle",
        from: [`remote:${name}${holdsFields ? "#value" : ""}`],
        to: [{ ...destination(name, "bundle"), ...(!swaps && { allowRaces: true }) }],
      }));
      const { pass } = remoteProjectInProcess({ remote: server }, syncs);
      const raced = await pass();
      server.heal();
      expect(appends.size > 1).toBe(true);
      expect(appends.has(names.at(-1))).toBe(false);

      expect((await pass()).status).toBe(0);
      for (const name of appends.keys()) expect(await server.current(name)).toBe(bundleFormat(first, second, appended));
      expect(raced.events().filter(({ level }) => level === "error")).toEqual([]);
    });

    test("a secret is a source, and a blocked one is a failure rather than missing", async () => {
      const [name, copy] = [freshName(), freshName()];
      await server.put(name, dropOf(leaf));
      const { pass } = remoteProjectInProcess({ remote: server }, [
        { name: "copy", from: [`remote:${name}`], to: [destination(copy, "json")] },
      ]);
      await pass();
      expect(await server.current(copy)).toBe(jsonFormat(leaf, issuer));
      await server.block(name);
      const result = await pass();
      expect(result.status).toBe(1);
      expect(result.events("failed")[0].code).toBe("store_error");
    });
  });
}
