import { createPublicKey, hash } from "node:crypto";
import { expect, test } from "vitest";
import { fixture } from "../decode/support.ts";
import { certcanon, scratch } from "../support/cli.ts";
import { authority, crlf, issue, newKey, pems, request } from "../support/pki.ts";
import { inProcess } from "../support/project.ts";

const root = authority("Root");
const issuing = authority("Issuing CA", root);
const site = issue("www.example.test", issuing);
const lastYear = issue("www.example.test", issuing, { days: [-400, -35] });

const MESSY = {
  "all.pem": crlf(pems(root, issuing, lastYear, site)),
  "site.key": site.traditionalKeyPem,
  "spare.key": newKey("ed25519").export({ type: "pkcs8", format: "pem" }),
  "site.csr": request("www.example.test", site.key).pem,
  README: "How to install\n",
};

function inspect(files, args = []) {
  const start = process.cwd();
  process.chdir(scratch(files));
  return inProcess("inspect", ...args, ".").finally(() => process.chdir(start));
}
const reportOf = async (files) => JSON.parse((await inspect(files, ["--json"])).stdout);

test("draws the chain, says which key belongs where, and what would be fixed", async () => {
  const { status, stdout } = await inspect(MESSY);
  expect(status).toBe(0);
  expect(stdout.split("\n").filter((line) => line.endsWith("]"))).toEqual([
    "CN=Root  [root, dropped]",
    "└─ CN=Issuing CA  [chain]",
    "   ├─ CN=www.example.test  [dropped]",
    "   └─ CN=www.example.test  [leaf]",
  ]);
  expect(stdout).toMatch(
    /EXPIRED[\s\S]*\[leaf\]\n.*names www.example.test\n.*354 days left\n.*\n.*\n +private key in site.key/,
  );
  expect(stdout).toContain("Ed25519 private key in spare.key, block 1 belongs to no certificate here");
  expect(stdout).toContain("crlf: all.pem: CRLF line ends");
  expect(stdout).toMatch(/this gives the leaf, 1 issuer and its key.\n$/);
});

test("--json lists everything found", async () => {
  const { certificates, keys, requests, findings, refused } = await reportOf(MESSY);
  expect(certificates).toMatchObject([
    { sha256: root.sha256, role: "dropped" },
    { sha256: issuing.sha256, issuerSha256: root.sha256, role: "chain" },
    { sha256: lastYear.sha256, issuerSha256: issuing.sha256, role: "dropped" },
    { sha256: site.sha256, issuerSha256: issuing.sha256, role: "leaf" },
  ]);
  expect(certificates[0]).not.toHaveProperty("issuerSha256");
  expect(keys.map(({ spkiSha256 }) => spkiSha256)).toEqual([certificates[3].spkiSha256, expect.any(String)]);
  expect(requests).toMatchObject([{ subject: "CN=www.example.test", signatureValid: true }]);
  expect(findings.map(({ code }) => code)).toEqual(
    expect.arrayContaining(["crlf", "key_encoding", "file_skipped", "root_dropped", "leaf_dropped", "key_dropped"]),
  );
  expect(refused).toBe(false);
});

test.each([[[]], [["--json"]]])("never prints a key or a password, given %j", async (args) => {
  const files = { "site.pfx": fixture("pkcs12/aes.p12"), "site.key": fixture("rsa.key") };
  const { status, stdout, stderr } = await certcanon(["inspect", ...args, "--password-env", "PFX", "."], {
    cwd: scratch(files),
    env: { PFX: "secret" },
  });
  expect(status).toBe(0);
  expect(stderr).toBe("");
  // Apart from hashes, nothing printed is long enough to be a key in any encoding.
  expect(stdout.replace(/"[0-9a-f]{1,64}"|SPKI SHA-256 [0-9a-f]{64}$/gm, "")).not.toMatch(
    /[\w+/]{24}|secret|PRIVATE KEY|Buffer/,
  );
});

test.each([
  ["two sites", { a: site.pem, b: issue("api.example.test", issuing).pem }, "ambiguous_leaf"],
  ["a wrong key", { a: site.pem, b: lastYear.keyPem }, "key_mismatch"],
  ["a DSA key", { a: fixture("unpublishable/dsa.pem") }, "unsupported"],
])("shows a drop with %s, and why it would be refused", async (_, files, code) => {
  const { status, stdout } = await inspect(files);
  expect(status).toBe(0);
  expect(stdout).toContain(`would be refused: ${code}`);
  expect((await reportOf(files)).findings.at(-1).code).toBe(code);
});

test("CAs that cross-sign each other are each drawn once", async () => {
  const [a, b] = [authority("A"), authority("B")];
  const { stdout } = await inspect({ mesh: pems(authority("A", b, a), authority("B", a, b)) });
  expect(stdout.match(/CN=[AB]$/gm)).toEqual(["CN=A", "CN=B"]);
  expect(stdout).toContain("As kind bundle this gives 2 certificates.");
});

test("a subject cannot steer the terminal", async () => {
  const subject = "evil\x1b[2J\x9b\u202e";
  const files = { ca: authority(subject).pem };
  for (const args of [[], ["--json"]]) expect((await inspect(files, args)).stdout).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
  expect((await reportOf(files)).certificates[0].subject).toBe(`CN=${subject}`);
});

test("exits 1 on a locked file, and on a drop without material", async () => {
  const locked = await inspect({ "site.pfx": fixture("pkcs12/aes.p12") });
  expect(locked).toMatchObject({ status: 1, stdout: "", stderr: expect.stringMatching(/^bad_password: site.pfx /) });
  expect(await inspect({ README: "Hello\n" })).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("no_material"),
  });
});

test("prints the whole hash of each public key, as `denyKeys` takes it", async () => {
  const { stdout } = await inspect(MESSY);
  for (const key of [root.key, site.key, MESSY["spare.key"]]) {
    const spki = createPublicKey(key).export({ type: "spki", format: "der" });
    expect(stdout).toContain(`SPKI SHA-256 ${hash("sha256", spki)}\n`);
  }
});

test("says where a missing issuer can be had", async () => {
  const issuerUrl = "http://ca.example.test/root.cer";
  const intermediate = authority("Intermediate", root, { issuerUrl });
  const files = { chain: pems(issue("www.example.test", intermediate), intermediate) };
  expect((await inspect(files)).stdout).toContain(`its issuer's address (AIA) is ${issuerUrl}\n`);
  expect((await reportOf(files)).certificates[1].issuerUrls).toEqual([issuerUrl]);
  expect((await inspect({ ...files, root: root.pem })).stdout).not.toContain(issuerUrl);
});
