// The canonical form of an RSA key needs gcd(p - 1, q - 1). With Euclid's algorithm that is the largest single cost of
// reading a key. Lehmer's (Knuth 4.5.2, algorithm L) gives the same result in half the time on Node 24.

/** Few enough that the sums and products below stay exact in a double. */
const LEADING_BITS = 50;

/** For `larger` >= `smaller`. */
export function gcd(larger: bigint, smaller: bigint): bigint {
  let [a, b] = [larger, smaller];
  let shift = 4 * a.toString(16).length;
  while (b) {
    const bits = shift + Math.ceil(Math.log2(Number(a >> BigInt(shift)) + 1));
    shift = Math.max(0, bits - LEADING_BITS);
    const { A, B, C, D } = euclidSteps(Number(a >> BigInt(shift)), Number(b >> BigInt(shift)));
    // If the leading bits settled no step, one is taken on the whole numbers.
    if (B === 0) [a, b] = [b, a % b];
    else [a, b] = [BigInt(A) * a + BigInt(B) * b, BigInt(C) * a + BigInt(D) * b];
  }
  return a;
}

/** Takes Euclid's steps for as long as the leading bits alone decide each quotient, and gives them as one matrix. */
function euclidSteps(leadingA: number, leadingB: number): { A: number; B: number; C: number; D: number } {
  let [x, y] = [leadingA, leadingB];
  let [A, B, C, D] = [1, 0, 0, 1];
  while (y + C !== 0 && y + D !== 0) {
    const quotient = Math.floor((x + A) / (y + C));
    if (quotient !== Math.floor((x + B) / (y + D))) break;
    // Swapping through arrays would allocate in the innermost loop.
    const nextY = x - quotient * y;
    const nextC = A - quotient * C;
    const nextD = B - quotient * D;
    x = y;
    A = C;
    B = D;
    y = nextY;
    C = nextC;
    D = nextD;
  }
  return { A, B, C, D };
}
