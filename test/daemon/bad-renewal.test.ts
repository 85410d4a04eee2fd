import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ca, EVERY_SECOND, eventually, renewals, SHOP, startDaemon } from "../support/daemon.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { authority, issue, pems } from "../support/pki.ts";
import { inProcess } from "../support/project.ts";

const [good, , , cured] = renewals("shop.example.test", 4);
const wrongCa = authority("Wrong CA", authority("Wrong Root"));
const bad = [-49, -48].map((start) => issue(good.subject, wrongCa, { days: [start, 300] }));

test.each([
  ["a file store", undefined],
  ["AWS", fakeAws],
  ["GCP", fakeGcp],
  ["Azure", fakeAzure],
])("two bad renewals are taken back under a running daemon, on %s", async (_, startServer) => {
  const server = await startServer?.();
  onTestFinished(() => server?.stop());
  const config = { schedule: EVERY_SECOND, syncs: [SHOP], stores: server && { out: server.config } };
  const daemon = await startDaemon(config, { files: { "drops/shop/site.pem": good.drop }, env: server?.env });
  const stored = () => (server ? server.current("shop") : daemon.stored("shop"));
  const command = (name, ...flags) =>
    inProcess(name, "-c", join(daemon.folder, "certcanon.yaml"), "--only", "shop", ...flags);
  for (const leaf of bad) {
    daemon.write({ "drops/shop/site.pem": pems(leaf, wrongCa) + leaf.keyPem });
    await daemon.logged("written", { sha256: leaf.sha256 });
  }

  const [{ versions }] = JSON.parse((await command("history", "--json")).stdout).destinations;
  const moved = versions.findIndex(({ changes }) => changes?.issuer?.from === `CN=${ca.subject}`);
  const lastGood = versions[moved + 1];
  expect(lastGood.sha256).toBe(good.sha256);
  expect((await command("rollback", "--to", lastGood.version, "--hold")).status).toBe(0);

  await daemon.logged("refused", { code: "rolled_back" });
  await daemon.logged("pass", { refused: 1 }, 2);
  expect(stored()).toBe(good.json);
  expect(daemon.events("written")).toHaveLength(3);

  daemon.write({ "drops/shop/site.pem": cured.drop });
  await daemon.logged("cleared", { code: "rolled_back" });
  await eventually(() => expect(stored()).toBe(cured.json));
});
