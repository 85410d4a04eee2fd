// Secrets whose fields become environment variables.
import { describe, expect, test } from "vitest";
import { pems } from "../support/pki.ts";
import { issuing, root } from "../support/project.ts";
import { adopted, current, next, older, renewal } from "./adopted.ts";

describe.each(["\\n", " "])("an adopted value with %j for each line end", (lineEnd) => {
  const oneLine = (pem) => pem.replaceAll("\n", lineEnd).trimEnd();
  const setOf = (leaf, ...cas) => ({ TLS_CERT: oneLine(pems(leaf, ...cas)), TLS_KEY: oneLine(leaf.keyPem), DB: "db" });
  const original = setOf(current, issuing);

  test("stays on one line through a renewal, an undo and a rollback", async () => {
    const shop = await adopted(original);
    expect([(await shop.deliver(setOf(renewal, root, next))).status, shop.value()]).toEqual([0, setOf(renewal, next)]);
    expect((await shop.run("sync")).events("written")).toEqual([]);
    expect([(await shop.deliver(setOf(older, next))).status, shop.value()]).toEqual([1, setOf(renewal, next)]);
    expect([(await shop.run("rollback", "--only", "shop")).status, shop.value()]).toEqual([0, original]);
    expect((await shop.run("sync")).events("written")).toEqual([]);
  });

  test("gets line breaks once its job writes those, and keeps them", async () => {
    const shop = await adopted(original);
    const renewed = { TLS_CERT: pems(renewal, next), TLS_KEY: renewal.keyPem, DB: "db" };
    await shop.deliver(renewed);
    await shop.deliver(setOf(renewal, next));
    expect(shop.value()).toEqual(renewed);
  });
});

test("an environment variable with a long name in mixed case is named in the log", async () => {
  const name = "ASPNETCORE_Kestrel__Certificates__Default__Password";
  const shop = await adopted({ cert: pems(current, issuing), key: current.keyPem, [name]: "secret-1" });
  const { events } = await shop.deliver({ cert: pems(renewal, next), key: renewal.keyPem });
  expect(events("warning")).toMatchObject([{ code: "fields_dropped", msg: expect.stringContaining(name) }]);
});
