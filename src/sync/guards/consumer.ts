import { holdsPart } from "../../config/sync.ts";
import { whyRejected } from "../../consumers/check.ts";
import type { Guard, Violation } from "./guard.ts";

/** Otherwise the news would come at `terraform apply`, with the good version already replaced. */
export const consumersTakeValue: Guard = {
  scope: "destination",
  check({ sync, canonical, material }, { destination, secret }) {
    const { consumers, slots, includeRoot, encryption, alias } = destination;
    if (!consumers.length) return [];
    const formats = slots.map(({ format }) => format);
    const encryptsKey = slots.some(({ passwordProtects }) => passwordProtects === "key");
    const isKeyElsewhere = sync.to.some(
      (other) => other.consumers.some((name) => consumers.includes(name)) && holdsPart(other, "key"),
    );
    const options = { includeRoot, encryption, alias };
    const delivery = { canonical, material, formats, options, encryptsKey, isKeyElsewhere };
    return whyRejected(consumers, delivery).map(
      (message): Violation => ({ code: "consumer_would_reject", message: `${secret}: ${message}` }),
    );
  },
};
