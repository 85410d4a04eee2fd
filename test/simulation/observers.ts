// After each step that could have changed a store, these add what it did to the history.

import { acceptedVersionOf } from "./marks.ts";
import { isStoreOfFields } from "./stores.ts";

export const OBSERVERS = [destinations, marks, leases, certificates, removals, outboxes, notices];

function destinations({ stored }, world, step) {
  for (const [destination, states] of stored) {
    const before = states.at(-1);
    const now = world.stateOf(destination);
    // A file's number also changes when a value is only archived, so there only other bytes are a new state.
    const isNewVersion = now.version !== before.version && destination.store !== "file";
    if (now.value !== before.value || isNewVersion) states.push({ ...step, ...now });
  }
}

function marks({ accepted }, world, step) {
  for (const [destination, states] of accepted) {
    const now = acceptedVersionOf(world, destination);
    if (now?.version !== states.at(-1)?.version) states.push({ ...step, ...now });
  }
}

function leases(history, world, step) {
  for (const [lease, states] of world.servers.kubernetes.leases) {
    const record = states.at(-1);
    if (history.leases.some((known) => known.record === record)) continue;
    history.leases.push({ ...step, lease, record, holder: record.spec.holderIdentity ? step.by : undefined });
  }
}

function certificates(history, world, step) {
  for (const [arn, { imports }] of world.servers.acm.secrets) {
    if (!history.certificates.some((known) => known.arn === arn)) history.certificates.push({ ...step, arn, imports });
  }
}

function removals(history, world, step) {
  for (const destination of history.scenario.destinations.filter(({ entry }) => entry.keepVersions)) {
    const depths = world.depthsRemoved(destination);
    const before = history.removals.findLast((removal) => removal.destination === destination)?.count ?? 0;
    if (depths.length > before) history.removals.push({ ...step, destination, count: depths.length, depth: depths[0] });
  }
}

function outboxes(history, world, step) {
  const { outbox } = history.scenario;
  const value = outbox?.store && world.stateOf(outbox).value;
  if (!value) return;
  const text = isStoreOfFields(outbox.store) ? Object.values(JSON.parse(value)).join("") : value;
  if (text !== history.outboxes.at(-1)?.text) history.outboxes.push({ ...step, text });
}

function notices(history, world, step) {
  const news = world.servers.receiver.taken.slice(history.notices.length);
  history.notices.push(...news.map((notice) => ({ ...step, ...notice })));
}
