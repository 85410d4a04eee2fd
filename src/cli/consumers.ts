import { suggest } from "../config/problems.ts";
import { CONSUMER_NAMES, type ConsumerName } from "../consumers/profiles.ts";
import { UsageError } from "../model/errors.ts";

/** The values of --for. */
export function parseConsumers(given: string[] = []): ConsumerName[] {
  return [...new Set(given)].map((word) => {
    const name = CONSUMER_NAMES.find((known) => known === word);
    if (!name) throw new UsageError(`--for names no known consumer. ${suggest(word, CONSUMER_NAMES)}`);
    return name;
  });
}
