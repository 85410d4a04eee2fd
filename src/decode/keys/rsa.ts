import type { Element } from "../asn1/der.ts";
import { integer, sequence, unsignedInteger } from "../asn1/der-writer.ts";
import { gcd } from "./gcd.ts";

const VERSION = integer(0);

/** The PKCS#1 form with p > q and d mod λ(n). Undefined if the numbers do not make a key. */
export function canonicalRsa(key: Element): Buffer | undefined {
  const number = (index: number) => key.child(index).integer;
  const [n, e, first, second] = [number(1), number(2), number(4), number(5)];
  const [p, q] = first > second ? [first, second] : [second, first];
  if (q < 3n || p === q || p * q !== n) return undefined;
  const lambda = ((p - 1n) * (q - 1n)) / gcd(p - 1n, q - 1n);
  const d = number(3) % lambda;
  if ((d * e) % lambda !== 1n) return undefined;
  // Checking the coefficient in the file is far cheaper than computing it.
  const stated = number(8);
  const coefficient = (stated * q) % p === 1n ? stated % p : inverse(q, p);
  // Copying the numbers that cannot change is cheaper than encoding them again.
  const copy = (index: number) => unsignedInteger(key.child(index).magnitude);
  const primes = first > second ? [copy(4), copy(5)] : [copy(5), copy(4)];
  const derived = [d % (p - 1n), d % (q - 1n), coefficient].map(integer);
  return sequence(VERSION, copy(1), copy(2), integer(d), ...primes, ...derived);
}

function inverse(value: bigint, modulus: bigint): bigint {
  let [a, b, x, y] = [value, modulus, 1n, 0n];
  while (b) {
    const quotient = a / b;
    [a, b, x, y] = [b, a - quotient * b, y, x - quotient * y];
  }
  return (x + modulus) % modulus;
}
