import { afterAll, beforeEach, expect, test, vi } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { acceptedContract } from "./accepted-contract.ts";
import { earlierVersions, faultContract, storeContract, storeTools, textOf } from "./contract.ts";
import { versionContract } from "./version-contract.ts";

const aws = await fakeAws();
afterAll(aws.stop);
beforeEach(() => aws.reset());
const connect = storeTools(() => aws);
const writes = () => aws.writes().map(({ operation }) => operation);

storeContract(() => aws);
versionContract(() => aws, {
  permissions: { remove: "secretsmanager:UpdateSecretVersionStage", hold: "secretsmanager:UpdateSecretVersionStage" },
  beyondSync: ["DescribeSecret", "ListSecretVersionIds"],
});
acceptedContract(() => aws, { permission: "secretsmanager:UpdateSecretVersionStage" });
faultContract(() => aws, {
  permissions: {
    read: "secretsmanager:GetSecretValue",
    write: "secretsmanager:PutSecretValue",
    list: "secretsmanager:ListSecrets",
  },
});

test("a secret of our own takes one put, and a shared one is staged, moved and unlabelled", async () => {
  const { save } = await connect();
  aws.put("a", "old");
  await save("a", "new");
  await save("a", "newer", true);
  expect(writes()).toEqual([
    "PutSecretValue",
    "PutSecretValue",
    "UpdateSecretVersionStage",
    "UpdateSecretVersionStage",
  ]);
  expect(Object.keys(aws.secrets.get("a").labels).sort()).toEqual(["AWSCURRENT", "AWSPREVIOUS"]);
  expect(aws.current("a")).toBe("newer");
});

test("a replayed put still becomes current after someone moved the label back", async () => {
  const { save } = await connect();
  const old = aws.put("a", "old");
  const first = await save("a", "new");
  aws.secrets.get("a").labels.AWSCURRENT = old;
  expect(await save("a", "new")).toEqual(first);
  expect(aws.current("a")).toBe("new");
  expect(aws.versions("a")).toEqual(["old", "new"]);
});

test("a stale read makes no duplicate, and its replay does not undo a later write", async () => {
  const { store, save, over } = await connect();
  aws.put("a", "old");
  const base = await store.read("a");
  await save("a", "new");
  aws.staleReads(1);
  await save("a", "new");
  aws.put("a", "theirs");
  expect(await over("a", base, "new")).toEqual({ outcome: "conflict" });
  expect(aws.current("a")).toBe("theirs");
  expect(aws.versions("a")).toEqual(["old", "new", "theirs"]);
});

test("a late or stale put cannot take a secret of our own back", async () => {
  const { store, save, over } = await connect();
  aws.put("a", "old");
  const base = await store.read("a");
  await save("a", "newest");
  expect(await over("a", base, "newer")).toEqual({ outcome: "conflict" });
  expect(aws.versions("a")).toEqual(["old", "newest"]);
  aws.staleReads();
  expect(await over("a", base, "newer")).toEqual({ outcome: "conflict" });
  expect(aws.current("a")).toBe("newest");
});

test("another value can follow a version that the label was moved back to", async () => {
  const { save } = await connect();
  const old = aws.put("a", "old");
  await save("a", "bad");
  aws.secrets.get("a").labels.AWSCURRENT = old;
  expect((await save("a", "good")).outcome).toBe("written");
  expect(aws.current("a")).toBe("good");
});

test("a shared write that lost its put's reply is finished with the same version", async () => {
  const { save } = await connect();
  aws.put("a", "old");
  aws.loseReplies();
  expect(await save("a", "new", true)).toEqual({ outcome: "unknown" });
  expect((await save("a", "new", true)).outcome).toBe("written");
  expect(aws.current("a")).toBe("new");
  expect(aws.versions("a")).toEqual(["old", "new"]);
});

test("a shared write waits for a rotation in progress", async () => {
  const { save } = await connect();
  aws.put("a", "old");
  aws.put("a", "next", ["AWSPENDING"]);
  await expect(save("a", "new", true)).rejects.toThrow("being rotated");
  expect(writes()).toEqual([]);
});

test("new secrets get the `create` options, and Terraform's keep their own", async () => {
  const { save } = await connect({
    create: { kmsKeyId: "alias/tls", tags: { team: "web" }, locations: ["eu-west-2"] },
  });
  aws.create("theirs", { Tags: [] });
  await save("ours", "A");
  await save("theirs", "A");
  expect(aws.secrets.get("ours").settings).toEqual({
    KmsKeyId: "alias/tls",
    Tags: [{ Key: "team", Value: "web" }],
    AddReplicaRegions: [{ Region: "eu-west-2", KmsKeyId: "alias/tls" }],
  });
  expect(aws.secrets.get("theirs").settings).toEqual({ Tags: [] });
  expect(aws.current("theirs")).toBe("A");
  expect(writes()).toEqual(["CreateSecret", "PutSecretValue", "UpdateSecretVersionStage"]);
});

test("a missing secret that we may not create names CreateSecret", async () => {
  aws.deny("CreateSecret");
  await expect((await connect()).save("a", "A")).rejects.toThrow("grant secretsmanager:CreateSecret");
});

test("a binary secret reads as its bytes, and stays binary when shared", async () => {
  const { store, save } = await connect();
  const der = Buffer.from([0x30, 0x82, 0xff, 0]);
  aws.put("a", der);
  expect((await store.read("a")).content).toEqual(der);
  const { version } = await save("a", "repaired", true);
  expect(aws.secrets.get("a").versions.get(version)).toMatchObject({ SecretBinary: btoa("repaired") });
});

test("a peek reads 20 secrets a call, all at once, and leaves out those with errors", async () => {
  const { store } = await connect();
  const names = Array.from({ length: 98 }, (_, index) => `s${index}`);
  for (const name of names) aws.put(name, `value of ${name}`);
  aws.block("s7");
  aws.before = () => vi.waitUntil(() => aws.calls.length === 5, 30_000);
  const seen = await store.changes.peek([...names, "missing", "s0"]);
  expect(aws.calls.length).toBe(5);
  expect(seen.size).toBe(98);
  expect(seen.has("s7")).toBe(false);
  expect(seen.get("missing").state).toBe("absent");
  expect(textOf(seen.get("s97"))).toBe("value of s97");
});

test("a denied peek gives nothing and is not tried again at once", async () => {
  const { store } = await connect();
  aws.put("a", "A");
  aws.deny("BatchGetSecretValue");
  expect((await store.changes.peek(["a"])).size).toBe(0);
  expect((await store.changes.peek(["a"])).size).toBe(0);
  expect(aws.calls).toHaveLength(1);
});

test("history is paged, and passes over a version that never became current", async () => {
  const { store } = await connect();
  for (let number = 1; number <= 102; number++) aws.put("a", `${number}`);
  aws.put("a", "pending", ["AWSPENDING"]);
  const earlier = [];
  for await (const version of earlierVersions(store, "a")) earlier.push(Number(textOf(version)));
  expect(earlier).toEqual(Array.from({ length: 101 }, (_, index) => 101 - index));
});

test("an emulator needs neither credentials nor a region", async ({ onTestFinished }) => {
  onTestFinished(vi.unstubAllEnvs);
  for (const name of ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"]) vi.stubEnv(name, undefined);
  await (await connect({ region: undefined })).save("a", "A");
  expect(aws.current("a")).toBe("A");
});

test("a peek at 5,000 secrets takes 250 calls, few at a time, whichever of them are denied, deleted or huge", async () => {
  const { store } = await connect();
  const names = Array.from({ length: 5000 }, (_, index) => `s${index}`);
  for (const name of names) aws.put(name, "A");
  aws.secrets.get("s1").denied = true;
  aws.block("s2");
  aws.put("s3", "x".repeat(65_536));
  let answered = 0;
  let mostAtOnce = 0;
  aws.latencyMs = 1;
  aws.after = () => {
    mostAtOnce = Math.max(mostAtOnce, aws.calls.length - answered++);
  };
  const seen = await store.changes.peek(names);
  expect(names.filter((name) => !seen.has(name))).toEqual(["s1", "s2"]);
  expect(aws.calls).toHaveLength(250);
  expect(mostAtOnce).toBeLessThanOrEqual(16);
});

test("a value is stored as binary when that is asked for, even if it is valid text", async () => {
  const { store } = await connect();
  for (const isBinary of [true, true, false]) {
    await store.write("a", { content: Buffer.from("text"), base: await store.read("a"), isBinary });
    expect((await store.read("a")).isBinary).toBe(isBinary);
  }
});

test("the first mark takes the place of an earlier release's pin", async () => {
  const { store } = await connect();
  const version = aws.put("a", "adopted", ["CERTCANON_PINNED"]);
  await store.marks.accepted.write("a", { value: await store.read("a"), note: "n" }, undefined);
  expect(aws.secrets.get("a").labels).toEqual({
    AWSCURRENT: version,
    CERTCANON_ACCEPTED: version,
    CERTCANON_N_1__n: version,
  });
  const current = (await store.changes.peek(["a"])).get("a");
  aws.down();
  expect(await store.marks.accepted.read("a", current)).toMatchObject({ version, note: "n" });
});

test("marks that die again and again do not use up the labels", async () => {
  const { store } = await connect();
  const { accepted } = store.marks;
  aws.put("a", "first");
  await accepted.write("a", { value: await store.read("a"), note: "kept" }, undefined);
  aws.inject("deny", Infinity, ({ write, input }) => write && input.VersionStage === "CERTCANON_ACCEPTED");
  for (let round = 0; round < 20; round++) {
    aws.put("a", `renewal ${round}`);
    const value = await store.read("a");
    const mark = await accepted.read("a", value);
    expect(mark.note).toBe("kept");
    await expect(accepted.write("a", { value, note: `${round}` }, mark)).rejects.toThrow("denied");
  }
  expect(Object.keys(aws.secrets.get("a").labels)).toHaveLength(6);
});

test.each([
  ["the same version", false, ["x", "y"]],
  ["the same version with equal notes", false, ["x", "x"]],
  ["a new version", true, ["x", "y"]],
  ["a new version with equal notes", true, ["x", "x"]],
])("of two replicas that mark %s at once, one wins", async (_, isNew, notes) => {
  const { store } = await connect();
  const { accepted } = store.marks;
  aws.put("a", "first");
  await accepted.write("a", { value: await store.read("a"), note: "" }, undefined);
  if (isNew) aws.put("a", "second");
  const value = await store.read("a");
  const mark = await accepted.read("a", value);
  aws.before = ({ write }) => write && vi.waitUntil(() => aws.count("DescribeSecret") >= 3, { interval: 1 });
  const results = await Promise.all(notes.map((note) => accepted.write("a", { value, note }, mark)));
  expect(results.toSorted()).toEqual([false, true]);
  expect((await accepted.read("a", await store.read("a"))).note).toBe(notes[results.indexOf(true)]);
});

test("the mark can follow AWSCURRENT back to a version that somebody made current again", async () => {
  const { store } = await connect();
  const { accepted } = store.marks;
  const old = aws.put("a", "old");
  aws.put("a", "new");
  await accepted.write("a", { value: await store.read("a"), note: "" }, undefined);
  aws.secrets.get("a").labels.AWSCURRENT = old;
  const value = await store.read("a");
  expect(await accepted.write("a", { value, note: "" }, await accepted.read("a", value))).toBe(true);
});

test.each([true, false])("AWSPENDING is never left behind by our write (shared: %s)", async (shared) => {
  const { save } = await connect();
  aws.put("a", "rotated", ["AWSCURRENT", "AWSPENDING"]);
  const { labels } = aws.secrets.get("a");
  const seen = [];
  aws.after = () => seen.push(labels.AWSPENDING === undefined || labels.AWSPENDING === labels.AWSCURRENT);
  await save("a", "reformatted", shared);
  expect(aws.current("a")).toBe("reformatted");
  expect(seen).not.toContain(false);
});

test("a version that lost its race is told from those that were live", async () => {
  const { store, save } = await connect();
  aws.put("a", "first");
  const live = await save("a", "live", true);
  aws.inject("deny", 1, ({ operation }) => operation === "UpdateSecretVersionStage");
  await expect(save("a", "lost", true)).rejects.toThrow("denied");
  const own = await save("a", "own");
  for (const text of ["job 1", "job 2"]) aws.put("a", text);
  const versions = await store.versions.list("a");
  expect(versions.map(({ isStaged }) => isStaged)).toEqual([false, false, false, true, false, false]);
  const ids = versions.map(({ version }) => version);
  const baseOf = async (id) => store.versions.baseOf(await store.versions.read("a", id), ids);
  expect([await baseOf(own.version), await baseOf(live.version), await baseOf(ids[0])]).toEqual([
    live.version,
    ids[5],
    undefined,
  ]);
});

test("a version with someone else's label is named so, and keeps it", async () => {
  const { store } = await connect();
  aws.put("a", "old");
  const pending = aws.put("a", "next", ["AWSPENDING"]);
  expect((await store.versions.list("a"))[0]).toMatchObject({ isCurrent: false, foreignLabels: ["AWSPENDING"] });
  await expect(store.versions.remove("a", pending)).rejects.toThrow("someone else's label");
  expect(writes()).toEqual([]);
});

test("a version that becomes current again during its removal stays current", async () => {
  const { store } = await connect();
  const old = aws.put("a", "old");
  const newer = aws.put("a", "new");
  aws.before = ({ write }) =>
    write && Object.assign(aws.secrets.get("a").labels, { AWSCURRENT: old, AWSPREVIOUS: newer });
  await store.versions.remove("a", old);
  expect(aws.secrets.get("a").labels).toEqual({ AWSCURRENT: old, AWSPREVIOUS: newer });
});

test.each([
  ["arn:aws:kms:us-east-1:111122223333:alias/tls", "arn:aws:kms:eu-west-2:111122223333:alias/tls"],
  ["arn:aws:kms:us-east-1:111122223333:key/mrk-12ab", "arn:aws:kms:eu-west-2:111122223333:key/mrk-12ab"],
  ["mrk-12ab", "mrk-12ab"],
])("a replica of a secret under %s is under %s", async (kmsKeyId, KmsKeyId) => {
  const { save } = await connect({ create: { kmsKeyId, locations: ["eu-west-2"] } });
  expect((await save("a", "A")).warnings).toBeUndefined();
  expect(aws.secrets.get("a").settings.AddReplicaRegions).toEqual([{ Region: "eu-west-2", KmsKeyId }]);
});

test("a key of one region cannot serve a replica, and a warning says so", async () => {
  const kmsKeyId = "arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab";
  const { warnings } = await (await connect({ create: { kmsKeyId, locations: ["eu-west-2"] } })).save("a", "A");
  expect(warnings).toEqual([{ code: "replica_failed", message: expect.stringContaining("a key of one region") }]);
  expect(aws.secrets.get("a").settings.AddReplicaRegions).toEqual([{ Region: "eu-west-2" }]);
});

test("a failed replica is a warning on each write, unless we may not look", async () => {
  const { save } = await connect({ create: { locations: ["eu-west-2", "eu-west-3"] } });
  aws.after = () => Object.assign(aws.secrets.get("a")?.replicas[1] ?? {}, { Status: "Failed" });
  const warning = { code: "replica_failed", message: expect.stringContaining("eu-west-3 has failed") };
  expect((await save("a", "A")).warnings).toEqual([warning]);
  expect((await save("a", "B")).warnings).toEqual([warning]);
  aws.deny("DescribeSecret");
  expect(await save("a", "C")).toEqual({ outcome: "written", version: aws.currentVersion("a") });
});
