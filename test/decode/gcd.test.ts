import fc from "fast-check";
import { expect, test } from "vitest";
import { gcd } from "../../src/decode/keys/gcd.ts";

const euclid = (a, b) => (b ? euclid(b, a % b) : a);
const number = fc.integer({ min: 1, max: 1100 }).chain((bits) => fc.bigInt(1n, 1n << BigInt(bits)));

test("it agrees with Euclid on numbers of any size and with any common factor", () => {
  const agrees = (x, y, factor) => {
    const [a, b] = (x > y ? [x, y] : [y, x]).map((one) => one * factor);
    expect(gcd(a, b)).toBe(euclid(a, b));
  };
  fc.assert(fc.property(number, number, fc.oneof(fc.constant(1n), number), agrees), { numRuns: 3000 });
});

test("neighbouring Fibonacci numbers, which take the most steps, share nothing", () => {
  let [a, b] = [1n, 1n];
  for (let step = 0; step < 2000; step++) [a, b] = [a + b, a];
  expect(gcd(a, b)).toBe(1n);
  expect(gcd(6n * a, 6n * b)).toBe(6n);
  expect(gcd(a, a)).toBe(a);
});
