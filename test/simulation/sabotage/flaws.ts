// Flaws that are put into the product on purpose. A simulation that passes proves little unless it fails on these.
import { createHash, randomUUID } from "node:crypto";
import http from "node:http";
import { Reconciler } from "../../../src/daemon/reconciler.ts";
import { StoreError } from "../../../src/model/errors.ts";
import { Notifier } from "../../../src/notify/notifier.ts";
import { ShutdownGate } from "../../../src/sync/write/shutdown-gate.ts";
import { WriteStates } from "../../../src/sync/write/state.ts";
import { systemClock } from "../../../src/system/clock.ts";
import { formatsOf, isSplitPart } from "../scenarios/destinations.ts";
import { isWatched, lacksSwap } from "../stores.ts";
import {
  blindWrite,
  cachedCertificate,
  cachedSource,
  plainImport,
  plainPut,
  silentAboutRaces,
  withBlankLine,
  withMarks,
  without,
  withoutChainRecord,
  withoutHistory,
  withSync,
  withValue,
  withWrite,
} from "./parts.ts";

const writesTo =
  (isChosen) =>
  ({ destinations }) =>
    destinations.some(isChosen);
const hasLease = ({ config }) => Boolean(config.lock);

/**
 * Each flaw `breaks` an invariant in some schedule whose scenario `suits` it. It changes the product through
 * `store(store, name, world)` or `config(config)`, which give the one to use, or through
 * `replaces: [object, method, (real) => flawed]`.
 */
export const FLAWS = {
  "a token that is the hash of the value": {
    store: plainPut((value) => createHash("sha256").update(value).digest("hex")),
    suits: writesTo(({ store, inPlace }) => store === "aws" && inPlace),
    breaks: "one pass without faults stores the newest good material",
  },
  "a blind put in place": {
    store: plainPut(() => randomUUID()),
    suits: writesTo(({ store, inPlace }) => store === "aws" && inPlace),
    breaks: "no appended CA or renewal is undone where the store can prevent it",
  },
  "a blind put by two replicas": {
    store: plainPut(() => randomUUID()),
    suits: writesTo(({ store }) => store === "aws"),
    breaks: "no value is published twice in a row",
  },
  "no check-and-set on Vault": {
    store: blindWrite,
    suits: writesTo(({ store, inPlace }) => store === "vault" && inPlace),
    breaks: "no appended CA or renewal is undone where the store can prevent it",
  },
  "no resourceVersion on Kubernetes": {
    store: blindWrite,
    suits: writesTo(({ store, isShared, inPlace }) => store === "kubernetes" && isShared && !inPlace),
    breaks: "a neighbour's field stays",
  },
  "silence about an overtaken version": {
    store: silentAboutRaces,
    suits: writesTo(({ store, fields }) => fields && lacksSwap(store)),
    breaks: "a hidden field is reported",
  },
  "trust in one read of the source": {
    store: (store) => without(store, "isSuperseded"),
    suits: ({ source, destinations: [first] }) => lacksSwap(source.store) && first.name === "copy",
    breaks: "no whole value goes back",
  },
  "a PFX that lacks its last bytes": {
    store: withWrite((store, name, request) =>
      store.write(name, { ...request, content: request.content.slice(0, -4) }),
    ),
    suits: writesTo(({ format }) => format === "pfx"),
    breaks: "every published value is whole, canonical and matches its key",
  },
  "a stored request that is never taken for canonical": {
    store: (store) => ({ ...store, read: async (name) => withBlankLine(await store.read(name), name) }),
    suits: writesTo(({ format }) => format === "csr"),
    breaks: "no value is published twice in a row",
  },
  "a key that is called written though it was not": {
    store: withWrite((store, name, request) =>
      `${request.content}`.startsWith("-----BEGIN PRIVATE KEY") && request.base.version
        ? { outcome: "written", version: request.base.version }
        : store.write(name, request),
    ),
    suits: writesTo((one) => isSplitPart(one) && formatsOf(one).includes("private_key")),
    breaks: "once all runs have ended without a failure, the parts of a split set match",
  },
  "a split set whose certificate is not read again": {
    store: cachedCertificate,
    suits: ({ name, destinations: [first] }) => name === "laggingSplitSets" && first.format === "fullchain",
    breaks: "no part of a split set goes back in a run that reports success",
  },
  "a lock that lets everyone in": {
    config: (config) => ({ ...config, lock: undefined }),
    suits: hasLease,
    breaks: "a replica writes only between claiming a store's Lease and releasing it",
  },
  "a Lease that is timed on a clock which runs fast": {
    replaces: [systemClock, "monotonic", (monotonic) => () => 20 * monotonic()],
    suits: hasLease,
    breaks: "a Lease is taken from its holder only once it has run out",
  },
  "timers of a second or more that never fire": {
    replaces: [systemClock, "after", (after) => (ms, action) => after(ms, ms < 1000 ? action : () => {})],
    suits: (scenario) => !hasLease(scenario),
    breaks: "a run that failed is retried until it succeeds",
  },
  "a watch that tells nobody": {
    store: (store) => without(store, "watch"),
    suits: isWatched,
    breaks: "each replica reads a watched source after its last change",
  },
  "an old source that passes for its current version": {
    store: cachedSource,
    suits: ({ source }) => lacksSwap(source.store) && source.name.startsWith("in-"),
    breaks: "a webhook's 200 means that what was delivered before it has been stored",
  },
  "a first import that is sent again after a lost reply": {
    store: (store, type, world) => ({
      ...store,
      write: (name, request) =>
        type === "acm" && request.base.state === "absent" ? plainImport(world, name) : store.write(name, request),
    }),
    suits: writesTo(({ store }) => store === "acm"),
    breaks: "one process makes no second certificate within five minutes",
  },
  "a prune that counts the current version twice": {
    store: (store) => ({
      ...store,
      versions: store.versions && {
        ...store.versions,
        async list(name) {
          const versions = await store.versions.list(name);
          return [...versions.slice(0, 1), ...versions];
        },
      },
    }),
    suits: writesTo(({ entry, store }) => entry.keepVersions === 2 && store !== "aws"),
    breaks: "`keepVersions` spares the newest versions",
  },
  "a write that does not wait for the outbox": {
    replaces: [Notifier.prototype, "beforeWrite", () => async () => {}],
    scenarios: /announcedRenewals/,
    breaks: "every accepted version is announced, or a later one is",
  },
  "a receiver's 503 that passes for a delivery": {
    replaces: [
      http,
      "request",
      (request) => (url, options, onResponse) =>
        request(url, options, (response) =>
          onResponse(Object.assign(response, options.headers["webhook-id"] && { statusCode: 204 })),
        ),
    ],
    scenarios: /announcedRenewals/,
    breaks: "every accepted version is announced, or a later one is",
  },
  "a write that is announced though it was never sent": {
    store: withWrite((store, name, request) =>
      name === "out0-shop" && request.base.version
        ? { outcome: "written", version: request.base.version }
        : store.write(name, request),
    ),
    scenarios: /announcedRenewals/,
    breaks: "no version is announced that was never current",
  },
  "an outbox that knows no size limit": {
    ignoresSizeLimit: true,
    scenarios: /announcedFleet/,
    suits: ({ outbox }) => Boolean(outbox.store && outbox.maxBytes),
    breaks: "the outbox stays within its store's size limit",
  },
  "a chain that Key Vault is never known to contain": {
    store: (store, type) => (type === "keyvault" ? withoutChainRecord(store) : store),
    scenarios: /keyVaultImports/,
    breaks: "no value is published twice in a row",
  },
  "an import into Certificate Manager that is taken for made": {
    store: withWrite(async () => ({ outcome: "written", version: "1", id: "shop" })),
    scenarios: /certificateManagerImports/,
    breaks: "a `written` line names a version that was current and contained that leaf",
  },
  "a mark that follows whatever a job writes": {
    store: withMarks((marks) => ({
      read: async (name, current, part) => withValue(await marks.read(name, current, part), current),
    })),
    scenarios: /certificateInPlace/,
    breaks: "the mark names only material that passed the guards or was forced",
  },
  "an undo without check-and-set": {
    store: blindWrite,
    scenarios: /certificateInPlace/,
    suits: writesTo(({ store }) => !lacksSwap(store)),
    breaks: "no appended CA or renewal is undone where the store can prevent it",
  },
  "no look below a write of ours": {
    store: withoutHistory,
    scenarios: /InPlace/,
    suits: writesTo(({ store }) => lacksSwap(store)),
    breaks: "one pass without faults stores the newest good material",
  },
  "silence about a CA that stays hidden": {
    store: (store) => silentAboutRaces(withoutHistory(store)),
    scenarios: /appends/,
    suits: writesTo(({ store, inPlace }) => inPlace && lacksSwap(store)),
    breaks: "a hidden CA or renewal is taken up, or else reported",
  },
  "a delivery that is not kept for later": {
    store: withMarks(() => ({ readDelivery: async () => undefined })),
    scenarios: /earlyRenewalInPlace/,
    breaks: "one pass without faults stores the newest good material",
  },
  "a refused delivery that is not kept for --force": {
    store: withMarks(() => ({ readDelivery: async () => undefined })),
    scenarios: /forcedInPlace/,
    suits: writesTo(({ store }) => store !== "kubernetes"),
    breaks: "a refused delivery is kept for --force where the store has a history",
  },
  "a mark that forgets what it refused": {
    store: withMarks((marks) => ({
      write: (name, next, ...rest) => marks.write(name, { ...next, note: next.note.replace("-dr", "") }, ...rest),
    })),
    scenarios: /forcedInPlace/,
    breaks: "a forced delivery stays",
  },
  "a delivery that is taken for older than it is": {
    store: withMarks((marks) => ({
      async read(...values) {
        const mark = await marks.read(...values);
        return mark && { ...mark, currentWrittenAt: 0 };
      },
    })),
    scenarios: /certificateInPlace/,
    breaks: "a delivery that may be half done is left for five minutes",
  },
  "a renewal in place that is announced only if its bytes change": {
    replaces: [
      WriteStates.prototype,
      "pending",
      (pending) =>
        function (decisions) {
          const writes = pending.call(this, decisions);
          return writes.map((write) => (write.isStored ? { ...write, isSilent: true } : write));
        },
    ],
    scenarios: /certificateInPlace/,
    suits: ({ outbox }) => Boolean(outbox),
    breaks: "every accepted version is announced, or a later one is",
  },
  "a bundle that may drop a root which is in use": {
    config: withSync("trust", { allow: ["ca_in_use"] }),
    scenarios: /rotationByJob/,
    breaks: "no copy of a bundle stops covering a stored leaf",
  },
  "a leaf that does not wait for its root": {
    config: withSync("api", { allow: ["not_yet_trusted"] }),
    scenarios: /rotationWithOverlap/,
    breaks: "no copy of a bundle stops covering a stored leaf",
  },
  "a replica that never looks for a hold": {
    store: (store) => ({ ...store, marks: store.marks && { ...store.marks, readHold: async () => undefined } }),
    scenarios: /heldRollbacks/,
    breaks: "what a rollback has put on hold is not written again",
  },
  "a reload that does not wait for writes": {
    replaces: [ShutdownGate.prototype, "whenNotWriting", () => async (_isAffected, action) => action()],
    scenarios: /laggingSplitSets/,
    breaks: "a reload changes no sync between two writes of one run",
  },
  "a reload that runs nothing": {
    replaces: [Reconciler.prototype, "runChanged", () => async () => {}],
    scenarios: /requests/,
    breaks: "a sync that a reload changed runs without waiting for a pass",
  },
  "a cluster that is not watched": {
    store: (store, type) => (type === "cluster" ? without(store, "watch") : store),
    scenarios: /everyNamespace/,
    breaks: "a new namespace is filled without waiting for a pass",
  },
  "an error that quotes the value": {
    store: withWrite((_store, _name, { content }) => Promise.reject(new StoreError(`cannot take ${content}`))),
    suits: writesTo(({ format }) => format === "combined"),
    breaks: "no key or password is in a log line, metric, reply, notification or outbox",
  },
};
