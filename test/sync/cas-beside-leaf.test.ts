// A secret in place that has a leaf in one field, and its CAs in another.
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { authority, bundleFormat, pems } from "../support/pki.ts";
import { project } from "../support/project.ts";
import {
  both,
  HOUR,
  leafOf,
  newA,
  newB,
  newCa,
  newRoot,
  oldA,
  oldB,
  oldCa,
  oldRoot,
  skip,
} from "../support/two-roots.ts";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

const value = (leaf, ca) => JSON.stringify({ tls: leaf.drop, ca: ca.pem });
function syncsOf(site, store = "store") {
  const inPlace = (field, kind, format) => {
    const secret = `${store}:${site}#${field}`;
    return { name: `${site}-${field}`, kind, from: secret, to: [{ secret, format }] };
  };
  return [inPlace("tls", "certificate", "combined"), inPlace("ca", "bundle", "bundle")];
}

test("is guarded when the leaf's source is the whole secret", async () => {
  const [leaf, cas] = syncsOf("a");
  const shop = project([{ ...leaf, from: "store:a" }, cas], { "store/a": value(oldA, oldRoot) });
  await shop.idles();
  await shop.put({ "store/a": value(newA, newRoot) }).writes();
  const { events } = await shop.put({ "store/a": value(leafOf("a", newCa, 3), newRoot) }).sync();
  expect(events("refused")).toMatchObject([{ code: "older_than_stored" }]);
  expect(shop.read("store/a")).toBe(value(newA, newRoot));
});

test("may have both replaced in one write", async () => {
  const shop = project(syncsOf("a"), { "store/a": value(oldA, oldRoot) });
  await shop.idles();
  await shop.put({ "store/a": value(newA, newRoot) }).writes();
  expect(shop.read("store/a")).toBe(value(newA, newRoot));
});

describe("whose intermediate is among the CAs", () => {
  const split = (leaf, ...cas) => JSON.stringify({ tls: leaf.pem + leaf.keyPem, ca: pems(...cas) });
  async function sites(files) {
    const shop = project(
      Object.keys(files).flatMap((path) => syncsOf(path.at(-1)).reverse()),
      files,
    );
    await shop.idles();
    return shop;
  }

  test("follows a renewal from another intermediate, beside sites that keep the old one", async () => {
    const shop = await sites({ "store/a": split(oldA, oldCa, oldRoot), "store/b": split(oldB, oldCa, oldRoot) });
    const nextCa = authority("Next issuing", oldRoot);
    const renewed = split(leafOf("a", nextCa, 1), nextCa, oldRoot);
    await shop.put({ "store/a": renewed }).writes();
    expect(shop.read("store/a")).toBe(renewed);
  });

  test("follows a renewal from another root, and a stale job takes neither back", async () => {
    const shop = await sites({ "store/a": split(oldA, oldCa, oldRoot) });
    const renewal = await shop.put({ "store/a": split(newA, newCa, newRoot) }).sync();
    expect(renewal.status).toBe(0);
    expect(renewal.events("written").map(({ sync }) => sync)).toEqual(["a-tls", "a-ca"]);
    expect(JSON.stringify(renewal.events("written"))).not.toContain("would_shrink");
    const { events } = await shop.put({ "store/a": split(oldA, oldCa, oldRoot) }).sync();
    expect(events("refused").map(({ sync }) => sync)).toEqual(["a-tls", "a-ca"]);
    expect(shop.read("store/a")).toBe(split(newA, newCa, newRoot));
  });

  test("keeps CAs that are stored in the order of a plain bundle", async () => {
    const inBundleOrder = JSON.stringify({ tls: newA.pem + newA.keyPem, ca: bundleFormat(oldRoot, newCa, newRoot) });
    expect(inBundleOrder).not.toBe(split(newA, newCa, newRoot, oldRoot));
    await sites({ "store/a": inBundleOrder });
  });

  test("lets sites that share a root each move to another, in one write", async () => {
    const shop = await sites({ "store/a": split(oldA, oldCa, oldRoot), "store/b": split(oldB, oldCa, oldRoot) });
    for (const [path, leaf] of Object.entries({ "store/a": newA, "store/b": newB })) {
      await shop.put({ [path]: split(leaf, newCa, newRoot) }).writes();
      expect(shop.read(path)).toBe(split(leaf, newCa, newRoot));
    }
  });

  test("keeps the order of a rotation once a job delivers both roots", async () => {
    const shop = await sites({ "store/a": split(oldA, oldCa, oldRoot), "store/b": split(oldB, oldCa, oldRoot) });
    const all = [oldCa, oldRoot, newCa, newRoot];
    const { events } = await shop.put({ "store/a": split(newA, ...all) }).sync();
    expect(events("refused")).toMatchObject([{ sync: "a-tls", code: "not_yet_trusted" }]);
    await shop.put({ "store/b": split(oldB, ...all) }).sync();
    await shop.sync();
    expect(shop.read("store/a")).toBe(split(newA, ...all));
    await shop.put({ "store/a": split(newA, newCa, newRoot) }).sync();
    expect(shop.read("store/a")).toBe(split(newA, ...all));
  });

  test.each([
    ["swaps the root", [oldCa, oldRoot], split(oldA, oldCa, newRoot)],
    ["drops the old root too early", [oldCa, oldRoot, newRoot], split(oldA, oldCa, newRoot)],
    ["brings a leaf and its intermediate without their root", [oldCa, oldRoot], split(newA, newCa, oldRoot)],
    ["switches to a listed intermediate that has no root", [oldCa, oldRoot, newCa], split(newA, oldCa, oldRoot, newCa)],
  ])("undoes a delivery that %s", async (_, cas, delivery) => {
    const accepted = split(oldA, ...cas);
    const shop = await sites({ "store/a": accepted });
    expect((await shop.put({ "store/a": delivery }).sync()).status).toBe(1);
    skip(HOUR);
    await shop.sync();
    expect(shop.read("store/a")).toBe(accepted);
  });

  test("puts back the only root when a delivery drops it", async () => {
    const accepted = split(oldA, oldCa, oldRoot);
    const shop = await sites({ "store/a": accepted });
    const { events } = await shop.put({ "store/a": split(oldA, oldCa) }).sync();
    expect([events("written").map(({ reason }) => reason), shop.read("store/a")]).toEqual([["restored"], accepted]);
  });

  test("rolls one site back to a root that its neighbour has left", async () => {
    const before = split(oldA, oldCa, oldRoot);
    const shop = await sites({ "store/a": before, "store/b": split(oldB, oldCa, oldRoot) });
    await shop.put({ "store/a": split(newA, newCa, newRoot), "store/b": split(newB, newCa, newRoot) }).writes();
    expect((await shop.run("rollback", "--only", "a-tls")).status).toBe(0);
    expect(shop.read("store/a")).toBe(before);
  });

  test("--force takes CAs with the leaf that came with them", async () => {
    const shop = await sites({ "store/a": split(newA, newCa, newRoot) });
    await shop.put({ "store/a": split(oldA, oldCa, oldRoot) }).sync();
    await shop.writes("--only", "a-ca", "--force");
    expect(shop.read("store/a")).toBe(split(oldA, oldCa, oldRoot));
  });

  test("--force takes a leaf with the CAs that came with it, and with no others", async () => {
    const accepted = split(newA, newCa, newRoot);
    const stale = split(oldA, oldCa, oldRoot);
    const shop = await sites({ "store/a": accepted });
    await shop.put({ "store/a": stale }).sync();
    await shop.writes("--only", "a-tls", "--force");
    expect(shop.read("store/a")).toBe(stale);
    await shop.idles();

    // The CAs' last refused delivery is another one than the leaf's.
    const older = leafOf("a", oldCa, 20);
    expect((await shop.put({ "store/a": split(older, oldCa, oldRoot) }).sync()).status).toBe(1);
    expect((await shop.put({ "store/a": split(oldA, newCa, newRoot) }).sync()).status).toBe(1);
    skip(HOUR);
    await shop.sync();
    await shop.writes("--only", "a-tls", "--force");
    expect(shop.read("store/a")).toBe(split(older, oldCa, oldRoot));
  });

  test("never shows Terraform half of a rollback, or of a forced delivery", async () => {
    const aws = await fakeAws();
    onTestFinished(aws.stop);
    const [before, renewed] = [split(oldA, oldCa, oldRoot), split(newA, newCa, newRoot)];
    const shop = project(syncsOf("a", "aws"), {}, { aws: aws.config });
    const accepted = [];
    aws.before = ({ input }) => {
      if (input?.VersionStage === "CERTCANON_ACCEPTED" && input.MoveToVersionId) accepted.push(aws.current("a"));
    };
    for (const delivery of [before, renewed]) {
      aws.put("a", delivery);
      await shop.sync();
    }
    expect((await shop.run("rollback", "--only", "a-tls")).status).toBe(0);
    aws.put("a", renewed);
    expect((await shop.sync()).status).toBe(1);
    await shop.writes("--only", "a-tls", "--force");
    expect(accepted.filter((one, index) => one !== accepted[index - 1])).toEqual([before, renewed, before, renewed]);
  });

  test("is accepted or refused whole", async () => {
    const accepted = split(oldA, oldCa, oldRoot);
    const shop = await sites({ "store/a": accepted, "store/b": split(oldB, oldCa, oldRoot) });
    const nextCa = authority("Next issuing", oldRoot);
    const renewal = leafOf("a", nextCa, 1);
    // Without the new intermediate, and without any intermediate.
    for (const delivery of [split(renewal, oldCa, oldRoot), split(oldA, oldRoot)]) {
      vi.useRealTimers();
      expect((await shop.put({ "store/a": delivery }).sync()).status).toBe(1);
      skip(HOUR);
      await shop.sync();
      expect(shop.read("store/a")).toBe(accepted);
    }
  });

  test("does not keep a stale job's intermediate beside the accepted leaf", async () => {
    const nextCa = authority("Next issuing", oldRoot);
    const accepted = split(leafOf("a", nextCa, 1), nextCa, oldRoot);
    const shop = await sites({ "store/a": accepted });
    const { events } = await shop.put({ "store/a": split(oldA, oldCa, oldRoot) }).sync();
    expect(events("refused").map(({ code }) => code)).toEqual(["older_than_stored", "chain_incomplete"]);
    expect(shop.read("store/a")).toBe(accepted);
  });
});

test("follows a public CA's change of root, whatever other sites keep", async () => {
  const files = { "store/a": value(oldA, oldRoot), "store/b": value(oldB, oldRoot), "public.pem": both };
  const shop = project([...syncsOf("a"), ...syncsOf("b")], files);
  vi.stubEnv("NODE_EXTRA_CA_CERTS", shop.path("public.pem"));
  await shop.idles();
  await shop.put({ "store/a": value(newA, newRoot) }).writes();
  expect(shop.read("store/a")).toBe(value(newA, newRoot));
});

test("is not undone, whichever read of that secret fails", async () => {
  const aws = await fakeAws();
  onTestFinished(aws.stop);
  const shop = project(syncsOf("a", "aws"), {}, { aws: aws.config });
  /** Gives the number of reads. */
  async function renewWithFailedRead(failing) {
    aws.reset();
    aws.put("a", value(oldA, oldRoot));
    await shop.idles();
    aws.put("a", value(newA, newRoot));
    let reads = 0;
    aws.before = ({ operation }) => (operation === "GetSecretValue" && ++reads === failing ? "deny" : undefined);
    await shop.sync("--only", "a-tls");
    aws.heal();
    expect(JSON.parse(aws.current("a")).tls, `read ${failing}`).toContain(newA.pem);
    return reads;
  }
  for (let read = await renewWithFailedRead(0); read > 0; read--) await renewWithFailedRead(read);
});
