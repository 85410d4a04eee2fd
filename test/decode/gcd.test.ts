import fc from "fast-check";
import { expect, test } from "vitest";
import { gcd } from "../../src/decode/keys/gcd.ts";

function euclid(a, b) {
  while (b) [a, b] = [b, a % b];
  return a;
}

const number = fc.integer({ min: 1, max: 4200 }).chain((bits) => fc.bigInt(1n, 1n << BigInt(bits)));

test("it agrees with Euclid on numbers of any size and with any common factor", () => {
  const agrees = (x, y, factor) => {
    const [a, b] = [x * factor, y * factor];
    expect(gcd(a, b)).toBe(euclid(a, b));
  };
  fc.assert(fc.property(number, number, fc.oneof(fc.constant(1n), number), agrees), { numRuns: 1000 });
});

test("it agrees where rounding hides the difference from a multiple, or from a ratio of small numbers", () => {
  const small = fc.bigInt(1n, 1n << 26n);
  const agrees = (base, m, n, offset) => {
    const [a, b] = [base * m + offset, base * n];
    expect(gcd(a, b)).toBe(euclid(a, b));
  };
  fc.assert(fc.property(number, small, small, fc.bigInt(0n, 1n << 64n), agrees), { numRuns: 1000 });
});

test("neighbouring Fibonacci numbers, which take the most steps, share nothing", () => {
  let [a, b] = [1n, 1n];
  for (let step = 0; step < 2000; step++) [a, b] = [a + b, a];
  expect(gcd(a, b)).toBe(1n);
  expect(gcd(6n * a, 6n * b)).toBe(6n);
  expect(gcd(a, a)).toBe(a);
});
