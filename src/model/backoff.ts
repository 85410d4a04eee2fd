/** Pauses that double, from `firstMs` up to `longestMs`. */
export interface Backoff {
  firstMs: number;
  longestMs: number;
}

/**
 * The pause before a retry, counted from 0. Pass `random`, from 0 up to 1, where several processes retry together:
 * it shortens the pause by up to a quarter.
 */
export function backoffMs({ firstMs, longestMs }: Backoff, retry: number, random = 0): number {
  return Math.min(firstMs * 2 ** retry, longestMs) * (1 - random / 4);
}
