// The endpoint that notifications go to. Its calls wait for their turn and meet faults, like those of a store.
import { Control } from "../support/fakes/control.ts";

const STATUSES = { throttle: 429, deny: 403 };

export class Receiver extends Control {
  /** The `{ id, data }` of each notification that it has taken, repeats included. */
  taken = [];
  isOut = false;
  env = { HOOK_SECRET: `whsec_${btoa("the key of the simulated receiver")}` };
  /** Its entry under `notify`. */
  entry = { type: "webhook", url: "http://receiver.invalid/", secret: "env:HOOK_SECRET", events: ["written"] };

  reset() {
    super.reset();
    Object.assign(this, { taken: [], isOut: false });
  }

  /** The product's `Post`. */
  post = (request, signal) =>
    new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      const call = { operation: "POST", write: true, fault: undefined };
      this.handle(call, () => this.#answer(request, call.fault)).then((status) =>
        status ? resolve({ status, headers: {}, text: "" }) : reject(new Error("socket hang up")),
      );
    });

  #answer({ headers, body }, fault) {
    if (this.isOut) return 503;
    if (STATUSES[fault]) return STATUSES[fault];
    this.taken.push({ id: headers["webhook-id"], data: JSON.parse(body).data });
    return 204;
  }
}
