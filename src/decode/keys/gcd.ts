// The canonical form of an RSA key needs gcd(p - 1, q - 1). With Euclid's algorithm that is the largest single cost of
// reading a key. Lehmer's takes many of Euclid's steps on the leading bits, and applies them to the whole numbers at once.
// Rounding cannot change the result: whatever its quotient, a step leaves two numbers with the same common divisors.

/** How far one round shrinks the numbers. A double has twice as many bits, so its quotients stay useful that far. */
const SHRINK = 2 ** 24;
/** A double ends at 2 ** 1024, so longer numbers are cut to this many bits, and cut anew once few of those are left. */
const MOST_BITS = 1000;
const FEW_BITS_LEFT = 2 ** 100;

export function gcd(first: bigint, second: bigint): bigint {
  let [a, b] = [first, second];
  let shift = excessBits(a | b);
  while (a && b) {
    if (a < b) [a, b] = [b, a];
    const x = Number(a >> shift);
    const y = Number(b >> shift);
    if (shift && x < FEW_BITS_LEFT) {
      shift = excessBits(a);
    } else if (y <= x / SHRINK) {
      a %= b;
    } else {
      const { A, B, C, D } = euclidSteps(x, y);
      const next = BigInt(C) * a + BigInt(D) * b;
      a = absolute(BigInt(A) * a + BigInt(B) * b);
      b = absolute(next);
    }
  }
  return a || b;
}

const excessBits = (value: bigint): bigint => BigInt(Math.max(0, 4 * value.toString(16).length - MOST_BITS));
const absolute = (value: bigint): bigint => (value < 0n ? -value : value);

/** Takes one round of Euclid's steps, and gives them as a matrix. Its entries are at most about `SHRINK`, and so exact. */
function euclidSteps(larger: number, smaller: number): { A: number; B: number; C: number; D: number } {
  let [x, y] = [larger, smaller];
  let [A, B, C, D] = [1, 0, 0, 1];
  const end = larger / SHRINK;
  while (y > end) {
    const quotient = Math.floor(x / y);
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
