import { matcherOf } from "../../config/template.ts";
import { isFault } from "../../model/fault.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import { namesOf } from "../../schedule/dispatcher.ts";
import type { RunResult } from "../../sync/result.ts";
import type { Reconciler } from "../reconciler.ts";
import { errorReply, type Reply } from "./reply.ts";

/** How long a run is repeated for a source to show the job's `sourceVersion`. */
const PATIENCE_MS = 60_000;
const MEANT_AS_OURS = /^(syncs?|source[_-]?version)$/i;

interface Context {
  wait: boolean;
  reconciler: Reconciler;
  isAllowed(sync: string): boolean;
}

interface JobRequest {
  /** A sync or a pattern; all of them when it is missing. */
  sync?: string;
  sourceVersion?: string | number;
}

/** Answers a rotation job that asks for a run, and with `wait` for its outcome. */
export async function answerJob(json: unknown, { wait, reconciler, isAllowed }: Context): Promise<Reply> {
  const mistake = whyInvalid(json);
  if (mistake) return errorReply(400, mistake);
  const { sync: name, sourceVersion } = json as JobRequest;
  const findSyncs = () =>
    reconciler.syncs.all.filter(
      ({ sync }) => (name === undefined || sync.name === name || sync.pattern === name) && isAllowed(sync.name),
    );
  // The job may have just created what a pattern will match. Only a sync that is known by name needs no listing.
  const named = reconciler.templates.filter((template) => template.name === name);
  const isKnown = () => name !== undefined && !named.length && reconciler.syncs.named([name]).length > 0;
  const templates = named.length ? named : reconciler.templates;
  if (!isKnown()) await (wait ? reconciler.relistFully(templates, isKnown) : reconciler.relist("webhook", templates));
  const syncs = findSyncs();
  const unresolved = reconciler.unresolved.filter(({ sync: pattern }) => {
    if (name === undefined || name === pattern) return isAllowed(pattern);
    return !syncs.length && isAllowed(name) && matcherOf(pattern)(name) !== undefined;
  });
  if (!syncs.length) {
    // While a pattern cannot be listed, nobody knows whether it has such a match.
    const unlisted = unresolved.filter(({ destinations }) => destinations[0]?.outcome === "failed");
    return wait && unlisted.length ? replyWith(unlisted) : errorReply(404, "there is no such sync");
  }
  if (sourceVersion !== undefined && !syncs.some(hasVersionedSource)) {
    return errorReply(400, "files have no `sourceVersion`: a run reads what is there, once it has settled");
  }

  const run = reconciler.runUntilShown(syncs, sourceVersion?.toString(), PATIENCE_MS);
  if (!wait) return { status: 202, body: { syncs: namesOf(syncs) } };
  const { results, isShown } = await run;
  if (results.some(({ wasStopped }) => wasStopped)) return errorReply(503, "shutting down");
  const hasNoSource = results.length > 0 && results.every(({ isDeletedMatch }) => isDeletedMatch);
  if (hasNoSource && !unresolved.length) return errorReply(404, "there is no such sync: its source is deleted");
  if (!isShown) return errorReply(504, "no source showed `sourceVersion` in time");
  return replyWith([...results, ...unresolved]);
}

function whyInvalid(json: unknown): string | undefined {
  if (typeof json !== "object" || json === null || Array.isArray(json)) return "the body must be a JSON object";
  const { sync, sourceVersion, ...others } = json as Record<string, unknown>;
  if (sync !== undefined && typeof sync !== "string") return "`sync` must be the name of one sync";
  if (sourceVersion === "" || !["undefined", "string", "number"].includes(typeof sourceVersion)) {
    return "`sourceVersion` must be text";
  }
  // Senders may add keys of their own, but one of ours that is misspelt would silently widen or weaken the request.
  if (Object.keys(others).some((key) => MEANT_AS_OURS.test(key))) return "the keys are `sync` and `sourceVersion`";
  return undefined;
}

const hasVersionedSource = ({ sync }: PlannedSync): boolean =>
  sync.from.some(({ store }) => store.traits.sourceVersions !== "none");

function replyWith(results: RunResult[]): Reply {
  const destinations = results.flatMap(({ sync, destinations }) =>
    destinations.map((one) => {
      const { secret, outcome, version } = one;
      if (isFault(one)) return { sync, secret, outcome, code: one.code };
      // A paused sync stored nothing, and the job must not go on as if it had.
      return outcome === "paused" ? { sync, secret, outcome, code: outcome } : { sync, secret, outcome, version };
    }),
  );
  return { status: destinations.some(({ code }) => code) ? 422 : 200, body: { destinations } };
}
