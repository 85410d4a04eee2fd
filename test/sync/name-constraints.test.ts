// A renewal under a CA with name constraints. Node's TLS client gives the second opinion on each case.
import { once } from "node:events";
import { connect, createServer } from "node:tls";
import { expect, test } from "vitest";
import { authority, issue, jsonFormat, pems, tlv } from "../support/pki.ts";
import { issuing, project, root, site } from "../support/project.ts";

const HOST = "www.example.test";
const subtrees = (field) => (name) => tlv(field, tlv(0x30, name));
const [only, never] = [subtrees(0xa0), subtrees(0xa1)];
const [mail, dns, uri, ip] = [0x81, 0x82, 0x86, 0x87].map((tag) => (value) => tlv(tag, value));
const directory = (common) => tlv(0xa4, tlv(0x30, tlv(0x31, tlv(0x30, tlv(6, [0x55, 4, 3]), tlv(0x0c, common)))));

async function isTrustedByNode(leaf, ca) {
  const server = createServer({ cert: pems(leaf, ca), key: leaf.keyPem }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  const socket = connect({ host: "127.0.0.1", port, servername: HOST, ca: root.pem, rejectUnauthorized: false });
  await once(socket, "secureConnect");
  socket.destroy();
  server.close();
  return socket.authorized;
}

const ADDRESS = ip([10, 1, 2, 3]);
const WORKLOAD = uri("spiffe://prod.example.test/shop");

test.each([
  ["its domain", true, only(dns("example.test")), []],
  ["another domain", false, only(dns("example.org")), []],
  ["all but its domain", false, never(dns("example.test")), []],
  ["no addresses, and it has none", true, never(ip([0, 0, 0, 0, 0, 0, 0, 0])), []],
  ["no addresses", false, never(ip([0, 0, 0, 0, 0, 0, 0, 0])), [ADDRESS]],
  ["no IPv6 addresses", true, never(ip(Buffer.alloc(32))), [ADDRESS]],
  ["its network", true, only(ip([10, 0, 0, 0, 255, 0, 0, 0])), [ADDRESS]],
  ["another network", false, only(ip([10, 0, 0, 0, 255, 255, 0, 0])), [ADDRESS]],
  ["its mail host", true, only(mail("example.test")), [mail("ops@example.test")]],
  ["the mail host above its own", false, only(mail("example.test")), [mail("ops@eu.example.test")]],
  ["the domain of its URI", true, only(uri(".example.test")), [WORKLOAD]],
  ["another URI's host", false, only(uri("dev.example.test")), [WORKLOAD]],
  ["its subject", true, only(directory(HOST)), []],
  ["another subject", false, only(directory("other")), []],
])("a CA that may issue for %s", async (_, isGood, constraint, otherNames) => {
  const ca = authority("Limited CA", root, { constraints: [constraint] });
  const leaf = issue(HOST, ca, { days: [-1, 89], otherNames });
  const shop = project({}, { "store/shop": jsonFormat(site(100), issuing) }).drop(pems(leaf, ca) + leaf.keyPem);
  const refusals = (await shop.sync()).events("refused").map(({ code }) => code);
  expect([await isTrustedByNode(leaf, ca), refusals]).toEqual([isGood, isGood ? [] : ["downgrade"]]);
});
