import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { fakeAzure } from "../support/fakes/azure.ts";
import { acceptedContract } from "./accepted-contract.ts";
import { faultContract, storeContract, storeTools, textOf } from "./contract.ts";
import { versionContract } from "./version-contract.ts";

const azure = await fakeAzure();
afterAll(azure.stop);
beforeEach(() => azure.reset());
const connect = storeTools(() => azure);

/** Dates all new versions to one second. */
function stopClock() {
  const { now } = azure;
  onTestFinished(() => Object.assign(azure, { now }));
  azure.now = () => 1_800_000_000;
}

storeContract(() => azure);
versionContract(() => azure, { permissions: { remove: "secrets/update/action", hold: "secrets/update/action" } });
acceptedContract(() => azure, { permission: "secrets/update/action" });
faultContract(() => azure, {
  permissions: { read: "secrets/getSecret/action", write: "secrets/setSecret/action", list: "readMetadata/action" },
});

test("a version carries its content type, and the tags of the one before", async () => {
  const { save } = await connect({ create: { tags: { by: "certcanon" } } });
  azure.put("theirs", "old", { tags: { by: "terraform" }, contentType: "text/plain" });
  await save("theirs", "new");
  await save("ours", "new");
  const newest = ["theirs", "ours"].map((name) => azure.secrets.get(name).versions.at(-1));
  const contentType = "application/x-pem-file";
  expect(newest).toMatchObject([
    { contentType, tags: { by: "terraform" } },
    { contentType, tags: { by: "certcanon" } },
  ]);
});

test("a certificate's secret is a source only", async () => {
  const { store, save } = await connect();
  azure.put("shop", "MIIK", { managed: true, contentType: "application/x-pkcs12" });
  expect(textOf(await store.read("shop"))).toBe("MIIK");
  await expect(save("shop", "new")).rejects.toMatchObject({ code: "unstorable" });
  expect(azure.writes()).toEqual([]);
});

test("a soft-deleted secret is blocked, even when we may not look it up", async () => {
  const { store, save } = await connect();
  azure.put("a", "old");
  azure.secrets.get("a").deleted = true;
  expect(await store.read("a")).toEqual({
    state: "blocked",
    isDeleted: true,
    reason: expect.stringContaining("recover or purge"),
  });
  azure.deny("GetDeletedSecret");
  await expect(save("a", "new")).rejects.toThrow("recover or purge");
});

test("within one second, only a version that ours hides is reported as overtaken", async () => {
  stopClock();
  const { save } = await connect();
  for (const value of ["older", "old"]) azure.put("a", value);
  let hidden = "";
  azure.before = ({ write }) => {
    if (!write) return;
    hidden = azure.put("a", "theirs");
    azure.put("a", "new");
  };
  azure.after = ({ write }) => write && azure.put("a", "later");
  const result = await save("a", "new", true);
  expect(result).toMatchObject({ outcome: "written", overtaken: [hidden] });
});

test("a shared write is not made on a stale read", async () => {
  const { save } = await connect();
  for (const value of ["old", "theirs"]) azure.put("a", value);
  azure.staleReads();
  expect(await save("a", "new", true)).toEqual({ outcome: "conflict" });
  expect(azure.writes()).toEqual([]);
});

test("a stale read after a lost reply makes no duplicate, nor does a denied list", async () => {
  const { save } = await connect();
  azure.put("a", "old");
  azure.loseReplies();
  expect(await save("a", "new")).toEqual({ outcome: "unknown" });
  azure.staleReads();
  expect(await save("a", "new")).toEqual({ outcome: "conflict" });
  azure.heal();
  azure.deny("ListSecretVersions");
  await expect(save("a", "new")).rejects.toThrow("readMetadata");
  expect(azure.versions("a")).toEqual(["old", "new"]);
});

test("a first write needs the list, since a stale read may have missed the secret", async () => {
  const { save } = await connect();
  azure.deny("ListSecretVersions");
  await expect(save("a", "first")).rejects.toThrow("readMetadata");
  azure.heal();
  expect(await save("a", "first")).toMatchObject({ outcome: "written" });
  expect(azure.versions("a")).toEqual(["first"]);
});

test("parallel first calls all get through the challenge with their values", async () => {
  const { save } = await connect();
  const names = Array.from({ length: 16 }, (_, index) => `s${index}`);
  await Promise.all(names.map((name) => save(name, name)));
  expect(names.map(azure.versions)).toEqual(names.map((name) => [name]));
});

test("a list resumes at the page that was throttled, and ignores letter case", async () => {
  for (let index = 0; index < 60; index++) azure.put(`Site-${index}`, "A");
  azure.before = () => azure.calls.length % 2 === 0 && "throttle";
  expect(await (await connect()).store.list("site-")).toHaveLength(60);
  expect(azure.calls).toHaveLength(5);
});

test("an untrusted certificate is named as the cause", async () => {
  await expect((await connect({ caFile: undefined })).store.read("a")).rejects.toThrow("no trusted TLS connection");
});

test("`endpoint` stands in for the vault's url, over plain HTTP too", async () => {
  const plain = await fakeAzure({ tls: false });
  onTestFinished(plain.stop);
  const { store, save } = await connect({
    url: "https://vault.invalid",
    endpoint: plain.config.url,
    caFile: undefined,
  });
  await save("a", "A");
  for (let index = 0; index < 30; index++) plain.put(`s${index}`, "A");
  expect(plain.current("a")).toBe("A");
  expect((await store.list("")).length).toBe(31);
});

test("a new version expires with its leaf, or else when the one before it did", async () => {
  const { store, save } = await connect();
  azure.put("a", "old", { exp: 1_900_000_000 });
  await save("a", "no leaf");
  await store.write("a", { content: Buffer.from("leaf"), base: await store.read("a"), expires: 2_000_000_000_000 });
  expect(azure.secrets.get("a").versions.map(({ exp }) => exp)).toEqual([1_900_000_000, 1_900_000_000, 2_000_000_000]);
  expect(azure.count("UpdateSecret")).toBe(0);
});

test("a denial by Azure Policy is not blamed on a role", async () => {
  azure.requiresExpiry = true;
  onTestFinished(() => Object.assign(azure, { requiresExpiry: false }));
  const { message } = await (await connect()).save("a", "A").catch((error) => error);
  expect(message).toContain("disallowed by Azure Policy");
  expect(message).not.toContain("grant");
});

test("versions of one second can be removed, but a stale read does not get the last of them disabled", async () => {
  stopClock();
  const { store } = await connect();
  const ids = ["A", "B", "C"].map((value) => azure.put("a", value));
  await store.versions.remove("a", ids[0]);
  azure.staleReads(1);
  await expect(store.versions.remove("a", ids[2])).rejects.toThrow("not older than the current one");
  expect(azure.secrets.get("a").versions.map(({ enabled }) => enabled)).toEqual([false, true, true]);
});

test("a hold keeps the other tags, and says so when there is no room for its own", async () => {
  const { store } = await connect();
  azure.put("a", "A", { tags: { team: "web" } });
  await store.marks.writeHold("a", "mark");
  expect(azure.secrets.get("a").versions[0].tags).toEqual({ team: "web", "certcanon-hold": "mark" });
  azure.put("full", "A", { tags: Object.fromEntries(Array.from({ length: 15 }, (_, index) => [index, "x"])) });
  await expect(store.marks.writeHold("full", "mark")).rejects.toThrow("remove one");
});

test("a mark that a job copies to its new version accepts nothing, and marks of one second keep their order", async () => {
  const { store } = await connect();
  const { accepted } = store.marks;
  const { now } = azure;
  azure.now = () => 1_700_000_000;
  onTestFinished(() => Object.assign(azure, { now }));
  const markOf = async () => accepted.read("copied", await store.read("copied"));
  let last = "";
  for (const text of ["A", "B", "C", "D"]) {
    last = azure.put("copied", text);
    await accepted.write("copied", { value: await store.read("copied"), note: "n" }, await markOf());
  }
  const { tags } = azure.secrets.get("copied").versions.at(-1);
  expect(tags).toEqual({ "certcanon-accepted": `1_${last}__n 4` });
  azure.put("copied", "junk", { tags });
  expect((await markOf()).version).toBe(last);
});
