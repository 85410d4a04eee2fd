import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { decode } from "../../src/decode/decode.ts";
import { MIB } from "../../src/model/limits.ts";
import {
  base64,
  codesOf,
  derOf,
  fixture,
  fixturesIn,
  holding,
  pkcs8Of,
  read,
  refusalOf,
  summary,
  zip,
} from "./support.ts";

const ALL = ["rsa.crt", "issuing.crt", "rsa.key"].map(fixture).join("");
const SITE = holding([derOf("rsa.crt"), derOf("issuing.crt")], [pkcs8Of("rsa.key")]);
const PAX = gunzipSync(fixture("tar/pax.tar.gz"));
const joined = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));

/** A ustar archive, for contents that no fixture has. */
function tar(files) {
  const entries = Object.entries(files).map(([name, content]) => {
    const header = Buffer.alloc(512);
    header.write(name);
    header.write(content.length.toString(8).padStart(11, "0"), 124);
    header.write("        0", 148);
    header.write("ustar\x0000", 257);
    header.write(
      `${header
        .reduce((sum, byte) => sum + byte)
        .toString(8)
        .padStart(6, "0")}\0`,
      148,
    );
    return joined(header, content, Buffer.alloc(-content.length & 511));
  });
  return joined(...entries, Buffer.alloc(1024));
}

describe("tar and gzip", () => {
  test.each([
    ...fixturesIn("tar").map((path) => [path, fixture(path)]),
    ["not compressed", PAX],
    ["gzip of one file", gzipSync(ALL)],
    ["gzip of a PFX", gzipSync(fixture("pkcs12/aes.p12"))],
    ["gzip files that were joined", joined(gzipSync(ALL.slice(0, 500)), gzipSync(ALL.slice(500)))],
    [
      "archives that were joined",
      joined(tar({ a: fixture("rsa.crt"), b: fixture("issuing.crt") }), tar({ c: fixture("rsa.key") })),
    ],
    ["in a zip, in base64", base64(zip({ "site.tgz": fixture("tar/gnu.tar.gz") }))],
    ["four deep", [1, 2, 3, 4].reduce((inner) => gzipSync(tar({ inner })), ALL)],
    ["whose first name looks like a zip", tar({ "PK\x03\x04": ALL })],
  ])("%s", async (_, content) => {
    const material = await read(content, "secret");
    expect(summary(material)).toEqual(SITE);
  });

  test.each(["gnu", "pax", "ustar"])("a long name is shown whole, and a link is reported: %s", async (format) => {
    const { keys, findings } = await read(fixture(`tar/${format}.tar.gz`));
    const folder = `drop/${"certificates-of-the-shop/".repeat(5)}`;
    expect(keys[0].place).toBe(`${folder}rsa.key, block 1`);
    expect(findings).toContainEqual({ code: "entry_skipped", message: `${folder}latest.crt: a symbolic link skipped` });
  });

  test("of a file that was updated, the last copy counts", async () => {
    const material = await read(fixture("other/updated.tar.gz"));
    expect(summary(material).certificates).toEqual(holding([derOf("ec.crt"), derOf("issuing.crt")]).certificates);
    expect(codesOf(material)).toContain("entry_skipped");
  });

  test.each([
    ["gzip", fixture("tar/pax.tar.gz"), 2, 0],
    // A tar file shows what it is by byte 263. The second of its two empty blocks is optional.
    // These are the last two files, each with its extended header.
    ["tar", PAX.subarray(-14 * 512), 263, 512],
  ])("%s that is cut anywhere is refused", async (_, bytes, shortest, optional) => {
    expect((await read(bytes)).keys).toHaveLength(1);
    for (let length = shortest; length < bytes.length - optional; length++) {
      expect((await refusalOf(read(bytes.subarray(0, length)))).code, `cut at ${length}`).toBe("malformed");
    }
  });

  test.each([
    ["a changed tar header", Buffer.from(PAX).fill("x", 0, 1)],
    ["a wrong gzip checksum", ((bytes) => bytes.fill(0, bytes.length - 8, bytes.length - 4))(gzipSync(ALL))],
    ["PEM after gzip", joined(gzipSync(ALL), ALL)],
    ["PEM after gzip and padding", joined(gzipSync(ALL), Buffer.alloc(9), ALL)],
    ["PEM after tar", joined(PAX, fixture("ed25519.key"))],
  ])("%s is refused", async (_, content) => {
    expect((await refusalOf(read(content))).code).toBe("malformed");
  });

  const zeros = (mebibytes) => joined(...Array(mebibytes).fill(gzipSync(Buffer.alloc(MIB))));
  const hollow = { name: "drop", bytes: joined(gzipSync(tar({ a: "a" })), zeros(30)) };
  test.each([
    ["a bomb", () => read(zeros(4000)), "64 MiB"],
    ["a large file", () => read(zeros(17)), "16 MiB"],
    ["a large entry", () => read(gzipSync(tar({ large: Buffer.alloc(17 * MIB) }))), "16 MiB"],
    ["archives of padding", () => decode([hollow, hollow, hollow]), "64 MiB"],
    ["many entries", () => read(tar(Array(1001).fill("-"))), "1,000 files"],
    ["five layers", () => read([1, 2, 3, 4, 5].reduce((inner) => gzipSync(inner), ALL)), "4 layers"],
  ])("%s is too large", async (_, decoding, words) => {
    expect(await refusalOf(decoding())).toMatchObject({ code: "too_large", message: expect.stringContaining(words) });
  });
});

describe("a form that is not read", () => {
  const SST = joined("\0\0\0\0CERT", Buffer.alloc(12), derOf("root.crt"));

  test.each([
    ["as it is", SST],
    ["in a zip", zip({ "roots.sst": SST })],
    ["in base64", base64(SST)],
    ["in a setting", `ROOTS=${base64(SST)}\n`],
  ])("a Windows store is refused with its cure: %s", async (_, content) => {
    const message = expect.stringMatching(/serialized.*Export the certificates as PKCS#7/);
    expect(await refusalOf(read(content))).toMatchObject({ code: "unsupported", message });
  });

  test.each([
    ["a certificate", derOf("root.crt")],
    ["a key", pkcs8Of("ec.key")],
    ["a PFX", fixture("pkcs12/aes.p12")],
  ])("an unknown container of %s is refused", async (_, der) => {
    expect((await refusalOf(read(joined("\0\0\0\x02BKS", der)))).code).toBe("unsupported");
  });

  test.each(["425a68393141592653", "fd377a585a0000", "28b52ffd2400", "377abcaf271c0004"])(
    "archive %s is reported",
    async (magic) => {
      expect(codesOf(await read(Buffer.from(magic, "hex")))).toEqual(["archive_skipped", "file_skipped"]);
    },
  );
});
