import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { presentedBy } from "../../src/system/handshake.ts";
import { certcanon } from "../support/cli.ts";
import { eventually } from "../support/daemon.ts";
import { fakeAzureCertificates } from "../support/fakes/azure-certificates.ts";
import { tlsSite } from "../support/fakes/tls-site.ts";
import { authority, issue, newKey, pems } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

// No test asks a real resolver.
vi.mock("node:dns/promises", () => ({ lookup: vi.fn() }));
vi.mock("../../src/system/handshake.ts", { spy: true });
const resolveTo = (...ips) => lookup.mockReset().mockResolvedValue(ips.map((address) => ({ address })));

const [old, renewed] = [site(50), site(5)];

async function storing(leaf, serves, sync = {}, stores = {}) {
  const shop = project({ serves: [serves].flat(), ...sync }, {}, stores).drop(combined(leaf));
  await shop.writes();
  return shop;
}

async function verify(shop, ...flags) {
  const { status, stdout } = await shop.run("verify", "--json", ...flags);
  return { status, ...JSON.parse(stdout) };
}

const crossSigned = authority(issuing.subject, authority("Other Root"), { key: issuing.key });

test.each([
  ["current", "the stored leaf and chain", [renewed, issuing]],
  ["current", "them with the root, out of order", [renewed, root, issuing]],
  ["current", "another issue of the CA", [renewed, authority(issuing.subject, root, { key: issuing.key })]],
  ["current", "a cross-signed issuer before the stored one", [renewed, crossSigned, issuing]],
  ["incomplete_chain", "a chain to another root", [renewed, crossSigned]],
  ["stale", "the leaf before", [old, issuing]],
  ["incomplete_chain", "the leaf alone", [renewed]],
  ["incomplete_chain", "another CA of the name", [renewed, authority(issuing.subject, root)]],
  [
    "incomplete_chain",
    "an expired issue",
    [renewed, authority(issuing.subject, root, { key: issuing.key, days: [-9, -1] })],
  ],
])("an endpoint is %s with %s", async (state, _, presented) => {
  const { address } = await tlsSite(presented);
  const report = await verify(await storing(renewed, { address }));
  expect(report.endpoints).toMatchObject([{ sync: "shop", address, state, ips: [{ sha256: presented[0].sha256 }] }]);
  expect(report.status).toBe(state === "current" ? 0 : 1);
});

test("a chain to another root of the same name is incomplete", async () => {
  const namesake = authority(root.subject);
  const { address } = await tlsSite([renewed, authority(issuing.subject, namesake, { key: issuing.key }), namesake]);
  const { endpoints } = await verify(await storing(renewed, { address }));
  expect(endpoints).toMatchObject([{ state: "incomplete_chain", message: expect.stringContaining("another root") }]);
});

test("so is one that only its key identifier gives away", async () => {
  const issueOf = (parent, authorityKeyId) => authority(issuing.subject, parent, { key: issuing.key, authorityKeyId });
  const { address, present } = await tlsSite([renewed, issueOf(authority(root.subject), "new")]);
  const shop = project({ serves: [{ address }] }).drop(pems(renewed, issueOf(root, "old")) + renewed.keyPem);
  await shop.writes();
  expect((await verify(shop)).endpoints[0].state).toBe("incomplete_chain");
  present(renewed, issueOf(root, "old"));
  expect((await verify(shop)).endpoints[0].state).toBe("current");
});

test("an issuer that Node trusts does not count as sent", async () => {
  const { address } = await tlsSite([renewed]);
  const shop = (await storing(renewed, { address })).put({ "cas.pem": pems(issuing, root) });
  const { stdout } = await certcanon(["verify", "-c", shop.config], {
    env: { NODE_EXTRA_CA_CERTS: shop.path("cas.pem") },
  });
  expect(stdout).toMatch(/^SYNC +ADDRESS +SERVER NAME +IP +VALID TO +STATE\nshop .* incomplete_chain\n/);
  expect(stdout).toContain('without its issuer "CN=Example Issuing CA"');
});

test("it compares with what is stored, whatever the source has", async () => {
  const { address } = await tlsSite([old, issuing]);
  const shop = await storing(old, { address });
  expect((await verify(shop.drop(combined(renewed)))).status).toBe(0);
  expect((await verify(shop.drop("-----BEGIN CERTIFICATE-----"))).status).toBe(0);
});

test("the chain of a split set counts", async () => {
  const { address } = await tlsSite([renewed]);
  const to = ["certificate", "chain", "private_key"].map((format) => ({ secret: `store:${format}`, format }));
  expect((await verify(await storing(renewed, { address }, { to }))).endpoints[0].state).toBe("incomplete_chain");
});

test("so does a chain that Key Vault keeps to itself", async () => {
  const vault = await fakeAzureCertificates();
  onTestFinished(vault.stop);
  const server = await tlsSite([renewed]);
  const shop = await storing(
    renewed,
    { address: server.address },
    { to: [{ secret: "vault:shop" }] },
    { vault: vault.config },
  );
  expect((await verify(shop)).endpoints[0].state).toBe("incomplete_chain");
  server.present(renewed, crossSigned);
  expect((await verify(shop)).endpoints[0].state).toBe("incomplete_chain");
  server.present(renewed, issuing);
  expect((await verify(shop)).endpoints[0].state).toBe("current");
});

test("every address of a name is dialled, and the worst decides", async () => {
  const four = await tlsSite([renewed, issuing]);
  const six = await tlsSite([old, issuing], { ip: "::1", port: four.port });
  resolveTo("127.0.0.1", "::1");
  const { endpoints } = await verify(await storing(renewed, { address: `Shop.example.test.:${four.port}` }));
  expect(endpoints).toMatchObject([{ state: "stale", message: expect.stringContaining("at ::1 presents") }]);
  expect(endpoints[0].ips).toMatchObject([
    { ip: "127.0.0.1", state: "current" },
    { ip: "::1", state: "stale" },
  ]);
  expect(six.names).toEqual(["shop.example.test"]);
});

test("an IPv6 address that this machine has no route to counts only if the name has no other", async () => {
  const { port } = await tlsSite([renewed, issuing]);
  const shop = await storing(renewed, { address: `shop.example.test:${port}` });
  const noRoute = Object.assign(new Error(), { code: "ENETUNREACH" });
  resolveTo("127.0.0.1", "::1");
  presentedBy.mockResolvedValueOnce(await presentedBy({ ip: "127.0.0.1", port }, "ec")).mockRejectedValueOnce(noRoute);
  expect(await verify(shop)).toMatchObject({ status: 0, endpoints: [{ ips: [{ ip: "127.0.0.1" }] }] });
  resolveTo("::1");
  presentedBy.mockRejectedValueOnce(noRoute);
  expect(await verify(shop)).toMatchObject({ status: 1, endpoints: [{ state: "unreachable" }] });
});

test.each([
  ["the one given", renewed, { serverName: "other.example.test" }, "other.example.test"],
  ["a name of the leaf", renewed, {}, "www.example.test"],
  ["one that a wildcard covers", site(5, { subject: "*.shop.test" }), {}, "www.shop.test"],
])("an IP address is asked for %s", async (_, leaf, options, name) => {
  const { address, names } = await tlsSite([leaf, issuing], { ip: "::1" });
  expect((await verify(await storing(leaf, { address, ...options }))).status).toBe(0);
  expect(names).toEqual([name]);
});

test.each(["TLSv1.2", "TLSv1.3"])(
  "a %s server with an RSA and an EC certificate is current for both",
  async (maxVersion) => {
    const rsa = issue(renewed.subject, issuing, { key: newKey("rsa") });
    const both = { cert: [pems(rsa, issuing), pems(renewed, issuing)], key: [rsa.keyPem, renewed.keyPem], maxVersion };
    const [dual, ecOnly] = [await tlsSite([rsa], both), await tlsSite([renewed, issuing], { maxVersion })];
    expect((await verify(await storing(renewed, { address: dual.address }))).status).toBe(0);
    const { endpoints } = await verify(await storing(rsa, [{ address: dual.address }, { address: ecOnly.address }]));
    expect(endpoints).toMatchObject([{ state: "current" }, { state: "stale" }]);
  },
);

test("a port that is closed, silent or not TLS, and a name that does not resolve, are unreachable", async () => {
  async function plainServer(onConnection) {
    const server = createServer((socket) => onConnection(socket.on("error", () => {})));
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    return { address: `127.0.0.1:${server.address().port}` };
  }
  const silent = await plainServer(() => {});
  const http = await plainServer((socket) => socket.end("HTTP/1.1 400 Bad Request\r\n\r\n"));
  const hangsUp = await plainServer((socket) => socket.end());
  const closed = await tlsSite([renewed]);
  await closed.close();
  lookup.mockReset().mockRejectedValue(Object.assign(new Error(), { code: "ENOTFOUND" }));
  const serves = [{ address: closed.address }, silent, http, hangsUp, { address: "gone.example.test" }];
  const { status, endpoints } = await verify(await storing(renewed, serves));
  const causes = ["ECONNREFUSED", "within 5 seconds", "speaks TLS", "speaks TLS", "does not resolve (ENOTFOUND)"];
  expect(endpoints).toMatchObject(
    causes.map((cause) => ({ state: "unreachable", message: expect.stringContaining(cause) })),
  );
  expect(status).toBe(1);
});

test("a pattern's match fills the address, as long as it makes a host name", async () => {
  const { port, names } = await tlsSite([renewed, issuing]);
  resolveTo("127.0.0.1");
  const sync = { name: "{name}", from: "drops:{name}", to: [{ secret: "store:{name}" }] };
  const shop = await storing(renewed, { address: `{name}:${port}` }, sync);
  await shop
    .put(
      Object.fromEntries(["127.0.0.1", "0x7f.1", "a@b"].map((name) => [`drops/${name}/site.pem`, combined(renewed)])),
    )
    .writes();
  const { endpoints } = await verify(shop);
  expect(endpoints.filter(({ state }) => state === "current")).toMatchObject([{ address: `shop:${port}` }]);
  expect(endpoints.filter(({ message }) => message?.includes("is not dialled"))).toHaveLength(3);
  expect(names).toEqual(["shop"]);
  expect((await verify(shop, "--only", "shop")).status).toBe(0);
});

test("--wait ends when the endpoint is current, or when its time is up", async () => {
  const server = await tlsSite([old, issuing]);
  const shop = await storing(renewed, { address: server.address });
  expect(await verify(shop, "--wait", "1")).toMatchObject({ status: 1, endpoints: [{ state: "stale" }] });
  server.names.length = 0;
  const waiting = verify(shop, "--wait", "100");
  await eventually(() => expect(server.names.length).toBeGreaterThan(1));
  server.present(renewed, issuing);
  expect((await waiting).status).toBe(0);
});

test("nothing to compare, and nothing to check, are no success", async () => {
  const { address } = await tlsSite([renewed, issuing]);
  const unwritten = await verify(project({ serves: [{ address }] }));
  expect(unwritten).toMatchObject({ status: 1, endpoints: [], problems: [{ sync: "shop", code: "no_material" }] });
  const pattern = { name: "{name}", from: "drops:{name}", to: [{ secret: "store:{name}" }], serves: [{ address }] };
  expect(await verify(project(pattern))).toMatchObject({ status: 1, problems: [{ code: "source_missing" }] });
  expect(await project().run("verify")).toMatchObject({ status: 2, stderr: expect.stringContaining("`serves`") });
});
