import { whyRejected } from "../../consumers/check.ts";
import type { Guard, Violation } from "./guard.ts";

/** Otherwise the news would come at `terraform apply`, with the good version already replaced. */
export const consumersTakeValue: Guard = {
  scope: "destination",
  check({ canonical, material }, { destination, secret }) {
    const { consumers, slots, includeRoot, encryption, alias } = destination;
    const formats = slots.map(({ format }) => format);
    const encryptsKey = slots.some(({ passwordProtects }) => passwordProtects === "key");
    const delivery = { canonical, material, formats, options: { includeRoot, encryption, alias }, encryptsKey };
    return whyRejected(consumers, delivery).map(
      (message): Violation => ({ code: "consumer_would_reject", message: `${secret}: ${message}` }),
    );
  },
};
