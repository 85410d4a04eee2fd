import { folderKeys, type Reference, secretKey } from "../../config/references.ts";
import { textAt } from "../../model/json.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import { namesOf } from "../../schedule/dispatcher.ts";
import type { StoreEntry } from "../../stores/registry.ts";
import type { SecretEvent } from "../../stores/secret-event.ts";
import type { Reconciler } from "../reconciler.ts";
import type { Reply } from "./reply.ts";

/** How long a run is repeated for a source to show an event's version, which may be long superseded. */
const PATIENCE_MS = 8000;

interface Context {
  /** The webhook's type. */
  type: string;
  stores: StoreEntry[];
  reconciler: Reconciler;
  isAllowed(sync: string): boolean;
}

/** Answers a cloud that says which secrets changed, and runs the syncs that read them. */
export function answerCloudEvents(json: unknown, context: Context): Reply {
  const code = context.type === "eventgrid" ? validationCode(json) : undefined;
  if (code) return { status: 200, body: { validationResponse: code } };
  const names = context.stores.flatMap((store) =>
    store.eventsIn(context.type, json).flatMap((event) => runReaders(store, event, context)),
  );
  return { status: names.length ? 202 : 200, body: { syncs: [...new Set(names)] } };
}

function runReaders(store: StoreEntry, event: SecretEvent, { reconciler, isAllowed }: Context): string[] {
  const spellings = event.names.map((name): Reference => ({ store, name }));
  if (event.exists && spellings[0]) reconciler.noteExists(spellings[0]);
  const readers = new Set(spellings.flatMap((secret) => reconciler.syncs.readersOf(secret)));
  const syncs = [...readers].filter(({ sync }) => isAllowed(sync.name));
  // A password or a root has a version too, but only those of sources are known.
  const version = syncs.some((planned) => hasSource(planned, spellings)) ? event.version : undefined;
  if (syncs.length) reconciler.runUntilShown(syncs, version, PATIENCE_MS);
  return namesOf(syncs);
}

function hasSource({ sync }: PlannedSync, secrets: Reference[]): boolean {
  const keys = secrets.flatMap((secret) => [secretKey(secret), ...folderKeys(secret)]);
  return sync.from.some((source) => keys.includes(secretKey(source)));
}

/** The code to echo when Event Grid asks whether we want a subscription. */
function validationCode(json: unknown): string | undefined {
  const isValidation = textAt(json, 0, "eventType") === "Microsoft.EventGrid.SubscriptionValidationEvent";
  return isValidation ? textAt(json, 0, "data", "validationCode") : undefined;
}
