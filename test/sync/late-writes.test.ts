// Writes in place that land after their process has ended, and marks that a slow writer replaces.
import { hash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { current, ERROR_PAGE, early, inPlaceStores, older, reexport, renewal, skip } from "../support/in-place.ts";
import { authority, bundleFormat, crlf, DAY } from "../support/pki.ts";
import { combined } from "../support/project.ts";

const { servers, adopted } = await inPlaceStores();
const isValue = ({ operation, name }) =>
  /^(PutSecretValue|AddSecretVersion|SetSecret|WriteSecret|update secrets)$/.test(operation) &&
  !name.includes("certcanon-accepted");
const cas = ["A", "B", "C", "D"].map((subject) => authority(subject));
const [THREE, FOUR] = [bundleFormat(...cas.slice(0, 3)), bundleFormat(...cas)];
const BUNDLE = { kind: "bundle", format: "bundle" };

/** The job stores an error page. The first undo is given up and sent again. Gives the function that lands the first. */
async function withLostUndo({ server, job }) {
  const lost = [];
  server.before = (call) => {
    if (!isValue(call) || lost.length) return undefined;
    lost.push(call);
    return "late";
  };
  await job(ERROR_PAGE);
  server.heal();
  return () => lost[0].land();
}

describe.each(["gcp", "azure"])("an undo that lands late on %s", (type) => {
  test("does not lose the renewal that it hides", async () => {
    const shop = await adopted(type);
    const land = await withLostUndo(shop);
    await shop.job(reexport(current));
    shop.put(reexport(renewal));
    land();
    expect(await shop.pass()).toMatchObject({ status: 0, summary: ["rotated"] });
    expect(shop.value()).toBe(combined(renewal));
  });

  test("does not replace what was forced meanwhile", async () => {
    const shop = await adopted(type);
    const land = await withLostUndo(shop);
    await shop.job(combined(older));
    await shop.pass("--only", "shop", "--force");
    land();
    expect(await shop.pass()).toMatchObject({ status: 0, summary: ["restored"] });
    expect(shop.value()).toBe(combined(older));
  });

  test("removes no CA, but a job that then stores the same bytes does", async () => {
    const shop = await adopted(type, THREE, BUNDLE);
    const land = await withLostUndo(shop);
    await shop.job(FOUR);
    land();
    await shop.pass();
    expect(shop.value()).toBe(FOUR);
    expect((await shop.job(THREE)).summary).toEqual(["rotated"]);
    expect(shop.value()).toBe(THREE);
  });
});

test("a write that Google denied is not looked for among a job's versions", async () => {
  const shop = await adopted("gcp", THREE, BUNDLE);
  shop.server.before = (call) => (isValue(call) ? "deny" : undefined);
  expect((await shop.job(ERROR_PAGE)).status).toBe(1);
  shop.server.heal();
  await shop.job(FOUR);
  await shop.job(THREE);
  expect(shop.value()).toBe(THREE);
});

test("a job that copies an old version of ours on Key Vault, tags and all, is not taken for us", async () => {
  const shop = await adopted("azure", THREE, BUNDLE);
  await shop.job(ERROR_PAGE);
  const { tags } = shop.server.secrets.get(shop.name).versions.at(-1);
  await shop.job(FOUR);
  shop.server.put(shop.name, THREE, { tags });
  await shop.pass();
  expect(shop.value()).toBe(THREE);
});

test("an early renewal on Vault is taken up, though a slow writer replaced the note that kept it", async () => {
  const shop = await adopted("vault");
  const secret = shop.server.secrets.get(shop.name);
  const oldMark = { ...secret.customMetadata };
  shop.server.before = (call) => {
    if (isValue(call)) Object.assign(secret.customMetadata, oldMark);
  };
  await shop.job(combined(early));
  shop.server.heal();
  skip(3 * DAY);
  await shop.pass();
  expect(shop.value()).toBe(combined(early));
});

test("the records of a write are stored as they always will be", async () => {
  const [gcp, azure, vault] = await Promise.all(["gcp", "azure", "vault"].map((type) => adopted(type, THREE, BUNDLE)));
  for (const shop of [gcp, azure, vault]) await shop.job(crlf(THREE));
  const [whole, fields] = [THREE, JSON.stringify({ value: THREE })].map((text) => hash("sha256", text).slice(0, 12));
  const recordOf = (digest) => new RegExp(`^1_2_${digest}_z[0-9a-f]{12}$`);
  expect(gcp.server.secrets.get(gcp.name).settings.annotations["certcanon-sent"]).toMatch(recordOf(whole));
  const [, base, ours] = azure.server.secrets.get(azure.name).versions;
  expect(ours.tags["certcanon-sent"]).toMatch(new RegExp(`^1_${base.id}_z[0-9a-f]{12}_[0-9a-f-]{36}$`));
  expect(Object.entries(vault.server.secrets.get(vault.name).customMetadata)).toContainEqual([
    `certcanon-sent.2.${fields}`,
    expect.stringMatching(recordOf(fields)),
  ]);
});

test.each(Object.keys(servers))(
  "on %s, --force finds a delivery that came while a renewal was written",
  async (type) => {
    const shop = await adopted(type);
    shop.server.before = (call) => {
      if (!isValue(call)) return undefined;
      shop.server.before = ({ write }) => (write ? "deny" : undefined);
      return "deny";
    };
    await shop.job(reexport(renewal));
    shop.server.heal();
    await shop.job(combined(older));
    expect(shop.value()).toBe(combined(renewal));

    const forced = await shop.pass("--only", "shop", "--force");
    // Kubernetes has no history, and the mark's one copy was the renewal's.
    if (type === "kubernetes") {
      expect(forced).toMatchObject({ status: 1, lines: [{ msg: expect.stringContaining("Store it again") }] });
      shop.put(combined(older));
      await shop.pass("--only", "shop", "--force");
    }
    expect(shop.value()).toBe(combined(older));
  },
);

test("an early renewal on AWS is taken up, though another replica moved the mark while it was noted", async () => {
  const shop = await adopted("aws");
  const { labels } = shop.server.secrets.get(shop.name);
  const note = Object.keys(labels).find((label) => label.startsWith("CERTCANON_N"));
  shop.put(shop.value());
  const later = labels.AWSCURRENT;
  shop.server.before = ({ input }) => {
    if (input?.VersionStage !== note) return;
    Object.assign(labels, { CERTCANON_ACCEPTED: later, [note.replace(/_N_\d+/, "_N_9")]: later });
    shop.server.heal();
  };
  await shop.job(combined(early));
  skip(3 * DAY);
  await shop.pass();
  expect(shop.value()).toBe(combined(early));
});
