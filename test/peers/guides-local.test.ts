// The README's and the guides' commands, on files and the strict AWS server. guides.test.ts has the others.
import { createHash, createPublicKey } from "node:crypto";
import { cpSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeReceiver, RECEIVER_TOKEN } from "../support/fakes/receivers.ts";
import { guide } from "../support/guide.ts";
import { authority, crlf, pems } from "../support/pki.ts";
import { combined, issuing, site } from "../support/project.ts";
import { both, newA, newB, newRoot, oldA, oldB, oldRoot } from "../support/two-roots.ts";

const page = (name) => `docs/guides/${name}.md`;

async function started(start) {
  const server = await start();
  onTestFinished(() => server.stop());
  return server;
}

async function onAws(path) {
  const aws = await started(fakeAws);
  return { aws, ...guide(path, { env: { AWS_ENDPOINT_URL: aws.config.endpoint } }) };
}

const FILES = `stores:
  drops: { type: file, root: drops, settleSeconds: 0 }
  out: { type: file, root: out }
syncs:
  - { name: shop, from: [drops:shop], to: [{ secret: out:shop, format: combined }] }
`;

test("the README adopts an account with no byte changed, and then keeps out what it says", async () => {
  const { aws, next, shell } = await onAws("README.md");
  const leaf = site(10);
  const live = crlf(combined(leaf));
  aws.put("tls/shop", live);
  await next();
  expect(aws.versions("tls/shop")).toEqual([live]);

  const deliveries = {
    restored: combined(leaf),
    key_mismatch: pems(site(1), issuing) + leaf.keyPem,
    older_than_stored: combined(site(50)),
    different_names: combined(site(1, { subject: "other.example.test" })),
  };
  for (const [code, value] of Object.entries(deliveries)) {
    aws.put("tls/shop", value);
    const log = await shell("certcanon sync -c certcanon.yaml", code === "restored" ? 0 : 1);
    expect(log).toContain(`"${code}"`);
    expect(log).not.toContain(leaf.keyPem.split("\n")[1]);
  }
  expect(aws.current("tls/shop")).toBe(live);
});

test("take-over: a renewal is accepted, and init adds a later secret", async () => {
  const { aws, next, read } = await onAws(page("take-over"));
  const api = (leaf) => JSON.stringify({ crt: pems(leaf, issuing), key: leaf.keyPem, note: "theirs" });
  aws.put("tls/api", api(site(10)));
  aws.put("tls/old", combined(site(900, { subject: "old.example.test" })));
  expect(await next()).toContain("expired");
  await next({ count: 2 });
  expect(read("certcanon.yaml")).toContain("adopt: true");
  expect(read("certcanon.yaml")).toContain("CERTCANON_ACCEPTED");
  expect(aws.versions("tls/api")).toHaveLength(1);

  aws.put("tls/api", api(site(1)));
  expect(await next()).toContain('"reason":"rotated"');

  aws.put("tls/blog", combined(site(5, { subject: "blog.example.test" })));
  await next();
  expect(read("certcanon.yaml")).toMatch(/name: tls\/api.*name: tls\/blog/s);
});

test("rotate-ca: steps that come early wait for their turn, and an overwrite is undone and then forced", async () => {
  const { aws, next, shell } = await onAws(page("rotate-ca"));
  const sync = (status) => shell("certcanon sync -c certcanon.yaml", status);
  aws.put("tls/ca", oldRoot.pem);
  aws.put("tls/a", oldA.drop);
  aws.put("tls/b", oldB.drop);
  await shell("echo 'stores: { aws: { type: aws } }' > stores.yaml; certcanon init -c stores.yaml > certcanon.yaml");
  await sync(0);
  expect(await next()).toContain("tls/ca");

  aws.put("tls/a", newA.drop);
  expect(await sync(1)).toContain("not_yet_trusted");
  aws.put("tls/ca", crlf(pems(newRoot, oldRoot)));
  await next();
  expect([aws.current("tls/ca"), aws.current("tls/a")]).toEqual([both, newA.drop]);

  aws.put("tls/ca", newRoot.pem);
  expect(await sync(1)).toContain("ca_in_use");
  aws.put("tls/b", newB.drop);
  expect(await next({ status: 1 })).toMatch(/"sync":"tls\/b".*"reason":"rotated"/);
  await next();
  expect(aws.current("tls/ca")).toBe(newRoot.pem);

  const other = authority("Other");
  aws.put("tls/ca", other.pem);
  expect(await sync(1)).toContain("would_shrink");
  expect(aws.current("tls/ca")).toBe(newRoot.pem);
  await next();
  expect(aws.current("tls/ca")).toBe(other.pem);
});

test("bad-renewal: two bad renewals in place are undone, and stay out", async () => {
  const { aws, next, shell, write } = await onAws(page("bad-renewal"));
  const sync = "{ name: shop, from: [aws:shop], to: [{ secret: aws:shop, format: combined, adopt: true }] }";
  write({ "certcanon.yaml": `stores: { aws: { type: aws } }\nsyncs: [${sync}]` });
  const [good, bad, worse, corrected] = [40, 30, 20, 10].map((age) => combined(site(age)));
  for (const value of [good, bad, worse]) {
    aws.put("shop", value);
    await shell("certcanon sync -c certcanon.yaml");
  }
  await next({ count: 2 });
  expect(aws.current("shop")).toBe(bad);
  await next();
  expect(aws.current("shop")).toBe(good);

  for (const value of [bad, worse]) {
    aws.put("shop", value);
    expect(await shell("certcanon sync -c certcanon.yaml", 1)).toContain("rolled_back");
    expect(aws.current("shop")).toBe(good);
  }
  aws.put("shop", corrected);
  await next();
  expect(aws.current("shop")).toBe(corrected);
});

test("first-sync: a re-export writes nothing", async () => {
  const { folder, next } = guide(page("first-sync"));
  mkdirSync(join(folder, "config"));
  cpSync("config/sample", join(folder, "config/sample"), { recursive: true });
  expect(await next({ count: 4 })).toMatch(/"would_write".*"event":"written".*"written":0,"unchanged":1/s);
});

test("leaked-key: the last command finds no copy", async () => {
  const leaked = site(20);
  const spki = createPublicKey(leaked.key).export({ type: "spki", format: "der" });
  const HASH = createHash("sha256").update(spki).digest("hex");
  const { next, shell, write } = guide(page("leaked-key"), { env: { HASH } });
  write({ "certcanon.yaml": FILES, "drops/shop/site.pem": combined(leaked) });
  await shell("certcanon sync -c certcanon.yaml");
  expect(await next({ count: 2 })).toMatch(/drops:shop.*out:shop|out:shop.*drops:shop/s);
  expect(await shell("certcanon status -c certcanon.yaml", 1)).toContain("key_denied");

  write({ "drops/shop/site.pem": combined(site(1)) });
  await next({ count: 3 });
  await shell(`! grep -rqF -- '${leaked.keyPem.split("\n")[2]}' . || exit 1`);
});

test("start-terraform: a renewal starts one run", async () => {
  const terraform = await started(() => fakeReceiver("terraform"));
  const { next, write } = guide(page("start-terraform"), { env: { TFC_TOKEN: RECEIVER_TOKEN } });
  const [, notify] = readFileSync(page("start-terraform"), "utf8").match(/```yaml\n(.*?)```/s);
  const local = notify.replace("ws-123", `${terraform.config.workspace}, url: "${terraform.url}"`);
  write({ "certcanon.yaml": FILES + local, "drops/shop/site.pem": combined(site(1)) });
  expect(await next()).toContain('"event":"notified"');
  expect(terraform.accepted).toHaveLength(1);
});

test("every guide that has commands is run by a test", () => {
  const tests = ["test/peers/guides-local.test.ts", "test/peers/guides.test.ts", "test/peers/rotation.test.ts"]
    .map((path) => readFileSync(path, "utf8"))
    .join();
  const withCommands = readdirSync("docs/guides").filter((name) =>
    readFileSync(`docs/guides/${name}`, "utf8").includes("```sh\n"),
  );
  expect(withCommands.filter((name) => !tests.includes(name.replace(".md", "")))).toEqual([]);
});
