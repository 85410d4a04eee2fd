// Readers ask a keystore for its entries by their aliases, which a job may change.
import { describe, expect, test } from "vitest";
import { keyEntry, trustedEntry, writeJks } from "../../src/formats/jks-writer.ts";
import { inspectValue } from "../../src/inspect/value.ts";
import { authority } from "../support/pki.ts";
import { issuing, root } from "../support/project.ts";
import { adopted, current, next, older, renewal, stranger } from "./adopted.ts";

const asRead = ({ der }) => ({ der, notBefore: 0 });

test("a truststore keeps the aliases that its job gives, and gets the earlier ones back", async () => {
  const [partner, successor] = [authority("Partner Root"), authority("Partner Root G2")];
  const truststoreOf = (cas) =>
    writeJks(
      Object.entries(cas).map(([alias, ca]) => trustedEntry(alias, asRead(ca))),
      "secret-1",
    );
  const setOf = (cas) => ({ truststore: truststoreOf(cas).toString("base64"), password: "secret-1" });
  const shop = await adopted(setOf({ own: root, partner }));
  async function aliases() {
    const { keystore } = await inspectValue(Buffer.from(shop.value().truststore), ["secret-1"]);
    return Object.fromEntries(keystore.trustedAliases);
  }
  // The job's alias for the stranger is taken, since the stored root keeps its own.
  expect((await shop.deliver(setOf({ renamed: root, partner: successor, own: stranger }))).status).toBe(0);
  expect(await aliases()).toEqual({
    [root.sha256]: ["own"],
    [successor.sha256]: ["partner"],
    [stranger.sha256]: [stranger.sha256],
  });
  expect((await shop.run("sync")).events("written")).toEqual([]);
  expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
  expect(await aliases()).toEqual({ [root.sha256]: ["own"], [partner.sha256]: ["partner"] });
});

describe("a job that gives the key another alias", () => {
  const setOf = (leaf, ca, alias, field = "key_alias") => {
    const pkcs8 = leaf.key.export({ type: "pkcs8", format: "der" });
    const keystore = writeJks([keyEntry(alias, pkcs8, "secret-1", asRead(leaf), [asRead(ca)])], "secret-1");
    return { keystore: keystore.toString("base64"), password: "secret-1", [field]: alias };
  };
  async function aliasesOf(shop) {
    const { keystore, key_alias } = shop.value();
    return [...(await inspectValue(Buffer.from(keystore), ["secret-1"])).keystore.keyAliases, key_alias];
  }

  test("is followed where a field beside the keystore says so, in a rollback too", async () => {
    const shop = await adopted(setOf(current, issuing, "one"));
    expect((await shop.deliver(setOf(renewal, next, "two"))).status).toBe(0);
    expect(await aliasesOf(shop)).toEqual(["two", "two"]);
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect(await aliasesOf(shop)).toEqual(["two", "two"]);
  });

  test.each([
    ["with the same certificate", [setOf(current, issuing, "two")]],
    ["before it names that", [{ ...setOf(renewal, next, "two"), key_alias: "one" }, { key_alias: "two" }]],
    ["after it names that", [{ key_alias: "two" }, setOf(renewal, next, "two")]],
  ])("%s is followed too", async (_, writes) => {
    const shop = await adopted(setOf(current, issuing, "one"));
    for (const fields of writes) expect((await shop.deliver({ ...shop.value(), ...fields })).status).toBe(0);
    expect(await aliasesOf(shop)).toEqual(["two", "two"]);
    expect((await shop.run("sync")).events("pass")).toMatchObject([{ written: 0 }]);
  });

  test("is followed under any field that changes with it, but not a setting that only had the same value", async () => {
    const shop = await adopted({ ...setOf(current, issuing, "one", "entry"), service: "one" });
    await shop.deliver({ ...shop.value(), service: "other" });
    expect(await aliasesOf(shop)).toEqual(["one", undefined]);
    await shop.deliver(setOf(renewal, next, "two", "entry"));
    expect(await aliasesOf(shop)).toEqual(["two", undefined]);
  });

  test("has that field undone with a bad renewal", async () => {
    const shop = await adopted(setOf(current, issuing, "one"));
    expect((await shop.deliver(setOf(older, next, "two"))).status).toBe(1);
    expect(await aliasesOf(shop)).toEqual(["one", "one"]);
  });

  test("is not followed otherwise, since readers ask for the stored alias", async () => {
    const shop = await adopted(setOf(current, issuing, "one"));
    await shop.deliver({ ...setOf(renewal, next, "two", "job"), key_alias: "one" });
    expect(await aliasesOf(shop)).toEqual(["one", "one"]);
  });
});
