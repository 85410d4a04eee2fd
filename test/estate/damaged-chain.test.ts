// One bit of a renewal in place is flipped. Whatever that makes of it, it must not stay live or block a rollback.
import { afterEach, expect, test, vi } from "vitest";
import { armor, pems } from "../support/pki.ts";
import { issuing } from "../support/project.ts";
import { adopted, current, leafOf } from "./adopted.ts";

afterEach(() => vi.useRealTimers());

const STEP = 23;
const renewal = leafOf(1, issuing);
const original = { crt: pems(current, issuing), key: current.keyPem };

function damaged({ der }, offset) {
  const copy = Buffer.from(der);
  copy[offset] ^= 1;
  return { pem: armor("CERTIFICATE", copy) };
}

const cases = Object.entries({ leaf: renewal, intermediate: issuing }).flatMap(([part, { der }]) => {
  // The last bytes of the key's algorithm and of its curve, and one of its point.
  const key = der.indexOf(Buffer.from("03420004", "hex"));
  const offsets = [...der.keys()].filter((offset) => offset % STEP === 0);
  return [key - 11, key - 1, key + 20, ...offsets].map((offset) => [offset, part]);
});

function deliveryOf(offset, part) {
  const chain = part === "leaf" ? [damaged(renewal, offset), issuing] : [renewal, damaged(issuing, offset)];
  return { crt: pems(...chain), key: renewal.keyPem };
}

test.each(cases)("byte %i of the %s", async (offset, part) => {
  const waiting = await adopted(original);
  expect(await waiting.refusalsOf(deliveryOf(offset, part))).toHaveLength(1);
  expect(waiting.value()).toEqual(original);

  const hurried = await adopted(original);
  hurried.put({ shop: JSON.stringify(deliveryOf(offset, part)) });
  const { status, stdout } = await hurried.run("rollback", "--only", "shop");
  expect([status, hurried.value()], stdout).toEqual([0, original]);
});
