import { chmodSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import { afterEach, describe, expect, test, vi } from "vitest";
import { pathOf, SOURCES } from "../fixtures/formats/cases.ts";
import { certcanon, scratch } from "../support/cli.ts";
import { bundleFormat, crlf, jsonFormat, newKey, pems, request } from "../support/pki.ts";
import { combined, inProcess, issuing, root, site } from "../support/project.ts";

const leaf = site();
const messy = crlf(pems(root, issuing, leaf) + leaf.traditionalKeyPem);
const normalize = (files, ...args) => inProcess("normalize", ...args, scratch(files));
afterEach(() => vi.unstubAllEnvs());

test("reads standard input, prints the full chain, and keeps findings on stderr", async () => {
  const { status, stdout, stderr } = await certcanon(["normalize", "-"], { input: messy });
  expect(status).toBe(0);
  expect(stdout).toBe(pems(leaf, issuing));
  expect(stderr.match(/^\w+/gm).sort()).toEqual(["crlf", "key_encoding", "reordered", "root_dropped"]);
});

test.each([
  [["--format", "json"], jsonFormat(leaf, issuing)],
  [["--format", "chain", "--include-root"], pems(issuing, root)],
  [["--format", "private_key", "--key-encoding", "traditional"], leaf.traditionalKeyPem],
])("%j", async (args, expected) => {
  expect((await normalize({ messy }, ...args)).stdout).toBe(expected);
});

test("takes other kinds, by --kind or by --format", async () => {
  const csr = request("node1.example.test");
  expect((await normalize({ a: issuing.pem, b: root.der }, "--kind", "bundle")).stdout).toBe(
    bundleFormat(root, issuing),
  );
  expect((await normalize({ csr: csr.der }, "--format", "csr")).stdout).toBe(csr.pem);
  expect((await normalize({ messy }, "--kind", "csr", "--format", "json")).status).toBe(2);
});

test("has no guards, but refuses what is ambiguous or missing", async () => {
  const lapsed = site(400, { subject: "old.example.test" });
  const both = { a: leaf.pem, b: site(1, { subject: "api.example.test" }).pem, c: lapsed.pem };
  expect((await normalize(both, "--select", "old.example.test")).stdout).toBe(lapsed.pem);
  expect(await normalize(both)).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringMatching(/^ambiguous_leaf: /),
  });
  expect(await inProcess("normalize", "missing.pem")).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^source_missing: /),
  });
});

test("takes passwords from variables, and does not repeat one given in their place", async () => {
  vi.stubEnv("PFX_PASSWORD", "hunter2");
  const { stdout } = await normalize({ messy }, "--format", "pfx", "--pfx-password-env", "PFX_PASSWORD");
  expect(() => createSecureContext({ pfx: Buffer.from(stdout, "base64"), passphrase: "hunter2" })).not.toThrow();
  expect((await normalize({ stdout })).stderr).toMatch(/^bad_password: /);
  expect((await normalize({ stdout }, "--format", "combined", "--password-env", "PFX_PASSWORD")).stdout).toBe(
    combined(leaf),
  );
  expect(await normalize({ stdout }, "--password-env", "hunter2")).toMatchObject({
    status: 2,
    stderr: expect.not.stringContaining("hunter2"),
  });
});

describe("--out", () => {
  async function written(files) {
    const out = join(scratch(), "out");
    expect(await normalize(files, "--out", out)).toMatchObject({ status: 0, stdout: "" });
    return out;
  }

  test("does not put a key into a file that all can read", async () => {
    const out = scratch({ "private_key.pem": "" });
    chmodSync(join(out, "private_key.pem"), 0o644);
    await inProcess("normalize", "--out", out, scratch({ messy }));
    expect(readFileSync(join(out, "private_key.pem"), "utf8")).toBe(leaf.keyPem);
    expect(statSync(join(out, "private_key.pem")).mode & 0o777).toBe(0o600);
  });

  test("writes every part, for its owner only, and they pass --check", async () => {
    const out = await written({ messy });
    expect(readdirSync(out)).toHaveLength(7);
    expect(readFileSync(join(out, "combined.pem"), "utf8")).toBe(combined(leaf));
    expect(statSync(join(out, "private_key.pem")).mode & 0o777).toBe(0o600);
    expect(await inProcess("normalize", "--check", out)).toMatchObject({ status: 0, stdout: "", stderr: "" });
  });

  test("leaves out the parts that need a key when there is none", async () => {
    const out = await written({ chain: pems(leaf, issuing) });
    expect(readdirSync(out).sort()).toEqual(["certificate.json", "certificate.pem", "chain.pem", "fullchain.pem"]);
  });
});

describe("--check", () => {
  test("names only the files that are not canonical", async () => {
    const files = { "good.pem": pems(leaf, issuing), "key.pem": crlf(leaf.keyPem), README: "Our site." };
    const { status, stderr } = await normalize(files, "--check");
    expect(status).toBe(1);
    expect(stderr.match(/^not_canonical: .*/gm)).toEqual([expect.stringMatching(/key\.pem$/)]);
  });

  test.each([
    [0, bundleFormat(root, issuing), ["--kind", "bundle"]],
    [1, bundleFormat(root, issuing).trimEnd(), ["--kind", "bundle"]],
    [0, combined(leaf), []],
    [1, combined(leaf), ["--format", "fullchain"]],
    [1, pems(leaf, issuing, root), []],
    [0, pems(leaf, issuing, root), ["--include-root"]],
    [1, "", []],
  ])("exits %i (%#)", async (status, file, args) => {
    expect((await normalize({ file }, "--check", ...args)).status).toBe(status);
  });
});

test("a CA whose algorithm this Node lacks is not called damaged", async () => {
  const files = ["other/ml-dsa-root.crt", "other/ml-dsa-leaf.crt", "ec.key"].map(
    (name) => `test/fixtures/forms/${name}`,
  );
  const { status, stderr } = await inProcess("normalize", ...files);
  expect(status).toBe(0);
  expect(stderr).not.toMatch(/damaged/);
});

test("says when key types are mixed, and --key-type chooses", async () => {
  const rsa = site(20, { key: newKey("rsa") });
  const mixed = await normalize({ a: leaf.pem, b: rsa.pem });
  expect(mixed.stdout).toBe(leaf.pem);
  expect(mixed.stderr).toMatch(/^mixed_key_types: .* --key-type/m);
  const chosen = await normalize({ a: leaf.pem, b: rsa.pem }, "--key-type", "rsa");
  expect(chosen.stdout).toBe(rsa.pem);
  expect(chosen.stderr).not.toContain("mixed_key_types");
});

test.each([
  ["site.jks", ["--format", "jks", "--alias", "Tomcat", "--pfx-password-env", "STORE"], "keystore.jks"],
  ["encrypted.key", ["--format", "private_key", "--key-password-env", "KEY"], "private_key.pem"],
])("writes the golden %s given %j", async (golden, args, written) => {
  vi.stubEnv("STORE", "changeit");
  vi.stubEnv("KEY", "clé-секрет-🔑");
  const out = scratch();
  await inProcess("normalize", ...args, "--out", out, ...SOURCES.certificate);
  expect(readdirSync(out)).toEqual([written]);
  expect(readFileSync(join(out, written), "base64")).toBe(readFileSync(pathOf(golden), "base64"));
});
