/** Few enough that the sums and products below stay exact in a double. */
const LEADING_BITS = 50;

/**
 * Lehmer's algorithm (Knuth 4.5.2, L), for a >= b. Euclid's steps are worked out on the leading bits and applied many
 * at a time: one by one, they were the largest single cost of an idle pass over RSA keys.
 */
export function gcd(a: bigint, b: bigint): bigint {
  let shift = 4 * a.toString(16).length;
  while (b) {
    shift = Math.max(0, shift + Math.ceil(Math.log2(Number(a >> BigInt(shift)) + 1)) - LEADING_BITS);
    let [x, y, A, B, C, D] = [Number(a >> BigInt(shift)), Number(b >> BigInt(shift)), 1, 0, 0, 1];
    while (y + C && y + D) {
      const quotient = Math.floor((x + A) / (y + C));
      if (quotient !== Math.floor((x + B) / (y + D))) break;
      const next = { y: x - quotient * y, C: A - quotient * C, D: B - quotient * D };
      x = y;
      A = C;
      B = D;
      ({ y, C, D } = next);
    }
    [a, b] = B === 0 ? [b, a % b] : [BigInt(A) * a + BigInt(B) * b, BigInt(C) * a + BigInt(D) * b];
  }
  return a;
}
