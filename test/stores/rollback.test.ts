import { afterAll, expect, onTestFinished, test } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { fakeVault } from "../support/fakes/vault.ts";
import { pems } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const servers = { aws: await fakeAws(), gcp: await fakeGcp(), azure: await fakeAzure({ tls: false }) };
afterAll(() => Promise.all(Object.values(servers).map(({ stop }) => stop())));
const [oldest, good, bad] = [site(30), site(20), site(10)];

test.each(Object.keys(servers))(
  "rollback restores a matching certificate and key from the history of %s",
  async (type) => {
    const cloud = servers[type];
    const to = [
      { secret: "cloud:cert", format: "fullchain" },
      { secret: "cloud:key", format: "private_key" },
    ];
    const shop = project({ to }, {}, { cloud: cloud.config });
    for (const leaf of [oldest, good, bad]) await shop.drop(combined(leaf)).writes();

    const { status } = await shop.configure({ to, paused: true }).run("rollback", "--only", "shop");
    expect(status).toBe(0);
    expect(cloud.current("cert")).toEqual(pems(good, issuing));
    expect(cloud.current("key")).toEqual(good.keyPem);
    expect(cloud.versions("cert")).toHaveLength(4);
  },
);

test.each([
  ["Key Vault", () => fakeAzure({ tls: false })],
  ["Vault", fakeVault],
  ["Kubernetes", fakeKubernetes],
])("on %s, an idle pass reports a hold on what is still stored", async (_, start) => {
  const cloud = await start();
  onTestFinished(cloud.stop);
  Object.assign(process.env, cloud.env);
  const to = [{ secret: "cloud:held" }, { secret: "store:shop" }];
  const shop = project({ to }, {}, { cloud: cloud.config });
  for (const leaf of [good, bad]) await shop.drop(combined(leaf)).writes();
  await shop.run("rollback", "--only", "shop");
  // The hold stays where the write is allowed rather than forced.
  await shop.configure({ to, allow: ["rolled_back"] }).writes();
  const { events } = await shop.configure({ to: to.slice(0, 1) }).sync();
  expect(events("warning")).toMatchObject([{ code: "rolled_back", secret: "cloud:held" }]);
});
