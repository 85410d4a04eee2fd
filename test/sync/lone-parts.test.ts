// A leaf, a key or a chain that is stored by itself, on stores that do not say who wrote it.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { inPlaceStores } from "../support/in-place.ts";
import { authority, issue, pems } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const { servers } = await inPlaceStores();
const stores = {
  aws: servers.aws.config,
  gcp: servers.gcp.config,
  azure: servers.azure.config,
  vault: servers.vault.config,
  kubernetes: servers.kubernetes.config,
};
const [first, second] = [site(100), site(50)];
const neighbourCa = authority("Neighbour CA", root);
const neighbour = issue("other.example.test", neighbourCa);
const setFrom = (ca, age, options = {}) => {
  const leaf = issue("www.example.test", ca, { days: [-age, 300], ...options });
  return pems(leaf, ca) + leaf.keyPem;
};
let count = 0;

describe.each(["gcp", "azure", "vault"])("on %s", (type) => {
  const server = servers[type];
  function part(format, value = undefined) {
    const name = `part${count++}`;
    if (value) server.put(name, value);
    return { secret: `${type}:${name}${type === "vault" ? "#value" : ""}`, format };
  }

  describe.each([
    ["private_key", neighbour.keyPem],
    ["chain", neighbourCa.pem],
  ])("a sync of a %s alone", (format, foreign) => {
    function fromAws(destination) {
      const name = `source${count++}`;
      const shop = project({ from: `aws:${name}`, to: [destination] }, {}, stores);
      return (value) => servers.aws.put(name, value) && shop;
    }

    test("refuses one that its source never had", () =>
      fromAws(part(format, foreign))(combined(first)).refuses("foreign_content"));

    test("replaces its own, also after it has missed a delivery", async () => {
      const deliver = fromAws(part(format));
      await deliver(combined(first)).writes();
      deliver("<html>502</html>");
      await deliver(setFrom(authority("Next CA", authority("Next Root")), 1)).writes();
    });
  });

  test("another site's chain under the same root is refused, on a first write and later", async () => {
    const [leaf, chain] = [part("certificate"), part("chain", neighbourCa.pem)];
    const shop = project({ to: [leaf, chain] }, {}, stores).drop(combined(first));
    await shop.refuses("foreign_content");
    await shop.configure({ to: [leaf] }).writes();
    await shop.configure({ to: [leaf, chain] }).refuses("foreign_content");
  });

  test("a first write that is cut off leaves no chain that looks like a stranger's", async () => {
    const to = [part("certificate"), part("chain")];
    const shop = project({ to }, {}, stores);
    server.before = ({ write, name }) => (write && to[0].secret.includes(name) ? "deny" : undefined);
    expect((await shop.drop(combined(first)).sync()).status).toBe(1);
    server.heal();
    await shop.drop(setFrom(authority("Second CA", root), 5)).writes();
  });

  test("a write that is cut off leaves no key that only a lost leaf explained", async () => {
    const [leaf, source] = [`leaf${count++}`, `source${count++}`];
    servers.kubernetes.put(leaf, pems(first, issuing));
    servers.aws.put(source, combined(second));
    const to = [{ secret: `kubernetes:${leaf}#value`, format: "fullchain" }, part("private_key", first.keyPem)];
    const shop = project({ from: `aws:${source}`, to }, {}, stores);
    server.before = ({ write, name }) => (write && to[1].secret.includes(name) ? "deny" : undefined);
    expect((await shop.sync()).status).toBe(1);
    server.heal();
    await shop.writes();
  });

  test("a chain whose leaf was never written is replaced", async () => {
    const to = [part("certificate"), part("chain")];
    const shop = project({ to }, {}, stores);
    await shop.drop(combined(first)).writes();
    server.before = ({ write, name }) => (write && to[0].secret.includes(name) ? "deny" : undefined);
    const { events } = await shop.drop(setFrom(authority("Second CA", root), 5)).sync();
    expect(events("written")).toHaveLength(1);
    server.heal();
    await shop.drop(setFrom(authority("Third CA", root), 1)).writes();
  });
});

test.each([
  ["private_key", neighbour.keyPem],
  ["chain", neighbourCa.pem],
])("a JSON field with another site's %s is refused beside our own leaf", async (format, foreign) => {
  const fields = { crt: "certificate", key: "private_key" };
  const shop = project({ to: [{ secret: "store:shop", fields }] }, { "store/shop": JSON.stringify({ more: foreign }) });
  await shop.drop(combined(first)).writes();
  shop.configure({ to: [{ secret: "store:shop", fields: { ...fields, more: format } }] });
  await shop.drop(combined(second)).refuses("foreign_content");
});

describe("a leaf that is stored without its chain", () => {
  const to = [{ secret: "store:shop", format: "certificate" }];
  const privateCa = authority("Private CA", authority("Private Root"));
  function withPublicRoot(shop) {
    vi.stubEnv("NODE_EXTRA_CA_CERTS", shop.put({ "roots.pem": root.pem }).path("roots.pem"));
    onTestFinished(() => vi.unstubAllEnvs());
    return shop;
  }

  test.each([
    ["(STAGING) Ersatz E1", {}],
    ["Pebble Intermediate CA 1a2b", {}],
    ["Class 2 Test4 CA 5", { logged: true }],
  ])("is not replaced by one of %s, but by one of another real CA", async (name, options) => {
    const shop = project({ to });
    await shop.drop(setFrom(issuing, 9, options)).writes();
    await shop.drop(setFrom(authority(name, authority("Some Root")), 2, options)).refuses("downgrade");
    await shop.drop(setFrom(privateCa, 1, options)).writes();
  });

  test("or with one to a root that Node lacks, is not replaced by a staging CA's", async () => {
    const shop = project();
    await shop.drop(setFrom(issuing, 9, { logged: true })).writes();
    await shop.drop(setFrom(authority("(STAGING) E1", authority("Root")), 1, { logged: true })).refuses("downgrade");
  });

  test("is known to be public from its source's history", async () => {
    const shop = withPublicRoot(project({ from: "aws:history", to }, {}, stores));
    const deliver = (value) => servers.aws.put("history", value) && shop;
    await deliver(combined(first)).writes();
    await deliver(setFrom(privateCa, 2)).refuses("downgrade");
    await deliver(setFrom(authority("Next CA", root), 1)).writes();
  });

  test("is known to be public from another sync of its source", async () => {
    const shop = withPublicRoot(project([{ to }, { name: "full", to: [{ secret: "store:full" }] }]));
    await shop.drop(combined(first)).writes();
    await shop.drop(setFrom(privateCa, 2)).refuses("downgrade");
  });
});

test("a lagging source and a stale leaf do not take a newer key back", async () => {
  const to = [
    { secret: "aws:raced-leaf", format: "fullchain" },
    { secret: "gcp:raced-key", format: "private_key" },
  ];
  const shop = project({ to }, {}, stores);
  for (const leaf of [first, second]) await shop.drop(combined(leaf)).writes();
  servers.aws.before = () => "stale";
  expect((await shop.drop(combined(first)).sync()).status).toBe(1);
  expect(servers.gcp.current("raced-key")).toBe(second.keyPem);
});
