// The endpoint that notifications go to. Its calls wait for their turn and meet faults, like those of a store.
import { createServer } from "node:http";
import { Control, listen } from "../support/fakes/control.ts";

const STATUSES = { throttle: 429, deny: 403 };

/** `taken` has the `{ id, data }` of each notification that it has taken, repeats included. `entry` goes under `notify`. */
export async function fakeReceiver() {
  const receiver = Object.assign(new Control(), { taken: [], isOut: false });

  function answer({ headers }, body, fault) {
    if (receiver.isOut) return 503;
    if (STATUSES[fault]) return STATUSES[fault];
    receiver.taken.push({ id: headers["webhook-id"], data: JSON.parse(body).data });
    return 204;
  }
  const { port } = await listen(createServer(), (request, body) => {
    const call = { operation: "POST", write: true, fault: undefined };
    return receiver.handle(call, () => ({ status: answer(request, body, call.fault) }));
  });
  return Object.assign(receiver, {
    env: { HOOK_SECRET: `whsec_${btoa("the key of the simulated receiver")}` },
    entry: { type: "webhook", url: `http://127.0.0.1:${port}/`, secret: "env:HOOK_SECRET", events: ["written"] },
    reset() {
      Control.prototype.reset.call(receiver);
      Object.assign(receiver, { taken: [], isOut: false });
    },
  });
}
