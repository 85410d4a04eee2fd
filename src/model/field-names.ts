// A secret may have several leaves, each with a password and CAs of its own. Only the fields' names say whose is whose.
import { wordsOf } from "./text.ts";

const SAYS_ONLY_WHAT = /^(|ssl|tls|cas?|certs?|certificates?|crt|(full)?chain|private|key|pem|file|data|pass\w*|pwd)$/;

const ownerWordsOf = (field: string): string[] => wordsOf(field).filter((word) => !SAYS_ONLY_WHAT.test(word));

/** Those whose names have the most words in common with this one, as `server_key` has with `server_password`. */
export function nearestByName<T>(field: string, candidates: T[], fieldOf: (candidate: T) => string): T[] {
  const words = ownerWordsOf(field);
  const scores = candidates.map((one) => ownerWordsOf(fieldOf(one)).filter((word) => words.includes(word)).length);
  const best = Math.max(...scores);
  return candidates.filter((_, index) => scores[index] === best);
}
