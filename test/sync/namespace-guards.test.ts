// Whoever can edit one namespace's copy must not be able to hold back the others.
import { hash } from "node:crypto";
import { afterAll, beforeEach, expect, test } from "vitest";
import { holdOf, materialId } from "../../src/sync/destinations/identity.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { authority, bundleFormat, pems } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const cluster = await fakeKubernetes();
afterAll(cluster.stop);
beforeEach(() => {
  cluster.reset();
  cluster.namespaces = new Set(["a", "b", "c"]);
});

const stores = { k8s: { ...cluster.config, namespace: ["a", "b", "c"] } };
const cas = ["One", "Two", "Three"].map((name) => authority(name));
const hashed = ({ der }) => ({ sha256: hash("sha256", der) });
const theirs = bundleFormat(authority("Theirs"), authority("Theirs too"));
const inEach = (name, format) => ({ secret: `k8s:*/${name}`, fields: { value: format } });
const handOut = (...others) => project({ kind: "bundle", to: [inEach("ca", "bundle"), ...others] }, {}, stores);

function putCopy(path, value) {
  const [namespace, name] = path.split("/");
  cluster.put(path, value);
  Object.assign(cluster.secrets.get(path).at(-1).metadata, { namespace, name });
}

async function expectPass(shop, { written, refused }) {
  const { events } = await shop.sync();
  expect(events("failed")).toEqual([]);
  expect(events("refused").map(({ code, secrets }) => ({ [code]: secrets }))).toEqual(refused);
  const secrets = events("written").map(({ secret }) => secret);
  expect(secrets.sort()).toEqual(written);
}

test("other CAs in one namespace hold back neither a rotation, nor a repair, nor a named destination", async () => {
  putCopy("a/ca", theirs);
  putCopy("b/ca", bundleFormat(cas[0]));
  await expectPass(handOut({ secret: "store:ca" }).drop(pems(...cas)), {
    written: ["k8s:b/ca", "k8s:c/ca", "store:ca"],
    refused: [{ foreign_content: ["k8s:a/ca"] }],
  });
});

test("a namespace that cannot be read does not hold back the first copies", async () => {
  cluster.before = ({ name }) => (/^[bc]\//.test(name) ? undefined : "deny");
  const { events } = await handOut()
    .drop(pems(...cas))
    .sync();
  expect(
    events("written")
      .map(({ secret }) => secret)
      .sort(),
  ).toEqual(["k8s:b/ca", "k8s:c/ca"]);
  expect(events("failed")).toMatchObject([{ secrets: ["k8s:a/ca"] }]);
});

test("namespaces that hold CAs of their own do not hold back the first copy", async () => {
  putCopy("a/ca", theirs);
  putCopy("b/ca", bundleFormat(authority("Other"), authority("Another")));
  await expectPass(handOut().drop(pems(...cas)), {
    written: ["k8s:c/ca"],
    refused: [{ foreign_content: ["k8s:a/ca"] }, { foreign_content: ["k8s:b/ca"] }],
  });
});

test.each([
  ["one CA of its own", bundleFormat(authority("Theirs"))],
  ["its own CA beside ours", bundleFormat(authority("Theirs"), ...cas)],
])("a team's object with %s is not replaced", async (_, value) => {
  putCopy("a/ca", value);
  cluster.secrets.get("a/ca").at(-1).metadata.managedFields = [{ manager: "kubectl", fieldsV1: { "f:data": {} } }];
  await expectPass(handOut().drop(pems(...cas)), {
    written: ["k8s:b/ca", "k8s:c/ca"],
    refused: [{ foreign_content: ["k8s:a/ca"] }],
  });
});

test("a truncated source is one refusal, and does not reach a new namespace either", async () => {
  for (const name of ["a/ca", "b/ca"]) putCopy(name, bundleFormat(...cas));
  await expectPass(handOut().drop(cas[0].pem), {
    written: [],
    refused: [{ would_shrink: ["k8s:a/ca", "k8s:b/ca", "k8s:c/ca"] }],
  });
});

test("a destination that is named outright still holds back every copy", async () => {
  const shop = handOut({ secret: "store:ca" });
  await shop.drop(pems(...cas)).writes();
  cluster.secrets.clear();
  await shop.drop(cas[0].pem).refuses("would_shrink");
  expect(cluster.secrets.size).toBe(0);
});

test.each([
  ["older_than_stored", site(1)],
  ["different_names", site(50, { subject: "other.example.test" })],
])("%s holds back the split set of one namespace only", async (code, stored) => {
  putCopy("a/crt", pems(stored, issuing));
  const shop = project({ to: [inEach("crt", "fullchain"), inEach("key", "private_key")] }, {}, stores);
  await expectPass(shop.drop(combined(site(10))), {
    written: ["k8s:b/crt", "k8s:b/key", "k8s:c/crt", "k8s:c/key"],
    refused: [{ [code]: ["k8s:a/crt", "k8s:a/key"] }],
  });
});

test.each([
  [["a"], { written: ["k8s:b/ca", "k8s:c/ca"], refused: [{ rolled_back: ["k8s:a/ca"] }] }],
  [["a", "b"], { written: [], refused: ["a", "b", "c"].map((name) => ({ rolled_back: [`k8s:${name}/ca`] })) }],
])("a hold on the copies in %j reaches the whole sync only if it is on all of them", async (held, expected) => {
  const annotations = { "certcanon/hold": holdOf([materialId({ kind: "bundle", certificates: cas.map(hashed) })]) };
  for (const name of ["a/ca", "b/ca"]) putCopy(name, bundleFormat(cas[0]));
  for (const name of held) Object.assign(cluster.secrets.get(`${name}/ca`).at(-1).metadata, { annotations });
  await expectPass(handOut().drop(pems(...cas)), expected);
});

test("`validate` rejects a namespace that is not in the store's list, and takes any that a listing fills in", async () => {
  const to = [inEach("ca", "bundle"), { ...inEach("ca", "bundle"), secret: "k8s:blog/out" }];
  const wrong = await project({ kind: "bundle", from: ["k8s:shop/src"], to }, {}, stores).run("validate");
  expect(wrong.stderr).toContain("syncs[0].from[0]: source_missing: its namespace is not in the store's list");
  expect(wrong.stderr).toContain("syncs[0].to[1].secret: unstorable: its namespace is not in the store's list");
  const pattern = { name: "{ns}-{name}", from: ["k8s:{ns}/{name}"], to: [{ secret: "store:{ns}/{name}" }] };
  const syncs = [pattern, { kind: "bundle", from: ["k8s:a/src"], to: [to[0]] }];
  expect(await project(syncs, {}, stores).run("validate")).toMatchObject({ status: 0, stderr: "" });
});
