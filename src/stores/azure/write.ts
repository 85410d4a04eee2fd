// Key Vault has no compare-and-swap: a write looks again just before, and if shared looks afterwards for what it hid.
import type { SecretProperties } from "@azure/keyvault-secrets";
import { Refusal } from "../../model/errors.ts";
import type { WriteRequest, WriteResult } from "../store.ts";
import { outcomeOf } from "../transport/calls.ts";
import { instead, mayNotCreate, raceUnchecked } from "../transport/failure.ts";
import type { Api } from "./api.ts";
import type { AzureOptions } from "./definition.ts";
import { tagsOver } from "./marks.ts";
import { created, readNewest, versionsOf } from "./snapshot.ts";

export async function writeSecret(
  api: Api,
  create: AzureOptions["create"],
  name: string,
  request: WriteRequest,
): Promise<WriteResult> {
  const { content, base, shared, contentType, expires, note } = request;
  if (base.state === "absent" && !create) throw mayNotCreate();
  if (base.unwritable) throw new Refusal("unstorable", base.unwritable);

  // A read can be stale, and only the list then keeps us from writing over a version that we have not seen.
  const known = await versionsOf(api, name);
  const newest = await readNewest(api, name);
  const over = newest.state === "present" ? newest.properties : undefined;
  const isAtBase = base.state === "present" ? over?.version === base.version : newest.state === "absent";
  if (!isAtBase || known.some((other) => !over || created(other) > created(over))) return { outcome: "conflict" };

  // Tags and the expiry belong to a version, so they have to be carried over.
  const newTags = typeof create === "object" ? create.tags : undefined;
  const tags = over ? tagsOver(over, note) : newTags;
  const expiresOn = expires === undefined ? over?.expiresOn : new Date(expires);
  const value = (content as Buffer).toString();
  let ours: SecretProperties | undefined;
  const result = await outcomeOf(
    api.set(name, value, { contentType, tags, expiresOn }).then(({ properties }) => {
      ours = properties;
      return { outcome: "written", version: properties.version ?? "" };
    }),
  );
  if (!shared || result.outcome === "conflict") return result;
  return trace(api, name, known, value, ours).catch(raceUnchecked);
}

/** What became of a set, judged by the versions that arrived since `known`. `replied` is ours, if the reply came. */
async function trace(
  api: Api,
  name: string,
  known: SecretProperties[],
  value: string,
  replied?: SecretProperties,
): Promise<WriteResult> {
  const accounted = new Set([...known, replied].map((properties) => properties?.version));
  const arrivals = (await versionsOf(api, name)).filter(({ version }) => !accounted.has(version));
  const others: SecretProperties[] = [];
  let ours = replied;
  for (const arrival of arrivals.sort((a, b) => created(a) - created(b))) {
    const secret = await api.get(name, arrival.version).catch(instead(undefined, "blocked", "missing"));
    if (secret?.value !== value) others.push(arrival);
    else if (!replied) ours = arrival;
  }
  if (!ours) return { outcome: "unknown" };
  const second = created(ours);
  // Within one second, only a read can tell which version came last.
  const newest = others.some((other) => created(other) === second) ? (await api.get(name)).properties : undefined;
  const hidden = others
    .filter((other) => created(other) < second || (created(other) === second && other.version !== newest?.version))
    .map(({ version = "" }) => version);
  return { outcome: "written", version: ours.version ?? "", ...(hidden.length > 0 && { overtaken: hidden }) };
}
