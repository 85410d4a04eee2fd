import { describe, expect, test } from "vitest";
import { authority, issue, request } from "../support/pki.ts";
import { derOf, fixture, fixturesIn, hex256, read } from "./support.ts";

const certificateIn = async (content) => (await read(content)).certificates[0];

describe("a certificate", () => {
  test("has its fields read", async () => {
    const certificate = await certificateIn(fixture("rsa.crt"));
    expect(certificate).toMatchObject({
      place: "drop, block 1",
      sha256: hex256(derOf("rsa.crt")),
      subject: "CN=www.example.test",
      issuer: "CN=Example Issuing CA, O=Example",
      serial: certificate.x509().serialNumber.toLowerCase(),
      notBefore: Date.UTC(2020, 0, 1),
      notAfter: Date.UTC(9999, 11, 31, 23, 59, 59),
      names: ["www.example.test", "192.0.2.1", "2001:db8::1"],
      keyAlgorithm: "RSA 2048",
      isCa: false,
      isVersion1: false,
      isPrecertificate: false,
      keyType: "rsa",
      issuerUrls: [],
      signatureAlgorithm: "sha256WithECDSA",
      signatureDigest: "sha256",
    });
  });

  test("without a subject goes by its first alternative name", async () => {
    expect((await certificateIn(fixture("other/no-subject.crt"))).subject).toBe("a.example.test");
  });

  test("shows its poison, its issuer's address and a signature without a digest", async () => {
    expect(await certificateIn(fixture("other/no-subject.crt"))).toMatchObject({
      isPrecertificate: true,
      keyType: "ec",
      issuerUrls: ["http://ca.example.test/root.crt"],
      signatureAlgorithm: "ML-DSA-44",
      signatureDigest: undefined,
    });
  });

  test("of version 1 goes by its common name", async () => {
    const { pem } = issue("Old.Example.Test", undefined, { v1: true });
    expect(await certificateIn(pem)).toMatchObject({ isVersion1: true, isCa: false, names: ["old.example.test"] });
  });

  test.each([
    ["another string type", Buffer.from("Société CA", "latin1"), 0x14, true],
    ["BMPString", Buffer.from("Société CA", "utf16le").swap16(), 0x1e, true],
    ["other case and spacing", " SOCIÉTÉ   ca ", 0x0c, true],
    ["decomposed accents", "Société CA".normalize("NFD"), 0x0c, true],
    ["other letters", "Societe CA", 0x0c, false],
  ])("names its issuer with %s", async (_, text, tag, matches) => {
    const ca = authority("Société CA");
    const leaf = await certificateIn(issue("www.example.test", ca, { issuerName: [text, tag] }).pem);
    expect(leaf.issuerId === (await certificateIn(ca.pem)).subjectId).toBe(matches);
  });

  test("of a CA is parsed once, until many others have been", async () => {
    const ca = authority("Shared CA");
    const first = await certificateIn(ca.pem);
    const second = await certificateIn(ca.der);
    expect(second.x509).toBe(first.x509);
    expect(first.place).toBe("drop, block 1");
    expect(second.place).toBe("drop");
    await read(Array.from({ length: 300 }, (_, index) => authority(`CA ${index}`, undefined, ca).pem).join(""));
    expect((await certificateIn(ca.pem)).x509).not.toBe(first.x509);
  });
});

describe("a request", () => {
  test.each(fixturesIn("requests"))("has its signature checked: %s", async (path) => {
    const [whole] = (await read(fixture(path))).requests;
    expect(whole).toMatchObject({ subject: "CN=www.example.test", signatureValid: true });
    const altered = Buffer.from(whole.der.toString("latin1").replace("www", "ftp"), "latin1");
    expect((await read(altered)).requests[0].signatureValid).toBe(false);
  });

  test("keeps its identity when it is signed again", async () => {
    const first = request("node.example.test");
    const [a, b] = (await read(first.pem + request("node.example.test", first.key).pem)).requests;
    expect(a.der).not.toEqual(b.der);
    expect(a.signedSha256).toBe(b.signedSha256);
  });
});
