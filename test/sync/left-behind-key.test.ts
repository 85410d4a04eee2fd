// A run wrote a leaf and failed on its key. After the next renewal, that key fits no certificate in sight.
import { afterAll, afterEach, expect, test } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { combined, project, site } from "../support/project.ts";

const [aws, gcp, cluster] = [await fakeAws(), await fakeGcp(), await fakeKubernetes()];
const servers = [aws, gcp, cluster];
Object.assign(process.env, gcp.env);
afterAll(() => Promise.all(servers.map(({ stop }) => stop())));
afterEach(() => {
  for (const server of servers) server.reset();
});

const [first, second, third] = [site(100), site(50), site(1)];

async function withKeyLeftBehind(keyServer, to) {
  const shop = project({ to }, {}, { aws: aws.config, gcp: gcp.config, k8s: cluster.config });
  await shop.drop(combined(first)).writes();
  keyServer.before = ({ write, name }) => (write && name.endsWith("key") ? "deny" : undefined);
  const { events } = await shop.drop(combined(second)).sync();
  expect(events("written").map(({ secret }) => secret)).toEqual([to[0].secret]);
  keyServer.heal();
  return shop;
}

// Beside a leaf with no history the key is written first, so it is ahead unless another replica has put it back.
test.each([
  ["behind", first, second],
  ["ahead", second, first],
])("one that is %s is replaced after another program has written a field beside it", async (_where, key, leaf) => {
  const to = [
    { secret: "k8s:crt", fields: { crt: "fullchain" } },
    { secret: "aws:key", fields: { key: "private_key" } },
  ];
  const shop = project({ to }, {}, { aws: aws.config, k8s: cluster.config });
  await shop.drop(combined(leaf)).writes();
  aws.put("key", JSON.stringify({ key: key.keyPem, user: "app" }));
  await shop.drop(combined(third)).writes();
  expect(JSON.parse(aws.current("key"))).toEqual({ key: third.keyPem, user: "app" });
});

test("it is replaced after its leaf was pruned", async () => {
  const shop = await withKeyLeftBehind(gcp, [
    { secret: "gcp:crt", format: "fullchain" },
    { secret: "gcp:key", format: "private_key" },
  ]);
  gcp.secrets.get("crt").versions[0].state = "DESTROYED";
  await shop.drop(combined(third)).writes();
  expect(gcp.current("key")).toBe(third.keyPem);
});

test("its leaf goes back once a rollback has put that on hold, though it did no more", async () => {
  const shop = await withKeyLeftBehind(gcp, [
    { secret: "gcp:crt", format: "fullchain" },
    { secret: "gcp:key", format: "private_key" },
  ]);
  const [before] = gcp.versions("crt");
  let updates = 0;
  gcp.before = ({ write, operation }) =>
    write && (operation !== "UpdateSecret" || updates++ > 0) ? "deny" : undefined;
  expect((await shop.run("rollback", "--only", "shop")).status).toBe(1);
  gcp.heal();
  await shop.sync();
  expect([gcp.current("crt"), gcp.current("key")]).toEqual([before, first.keyPem]);
});
