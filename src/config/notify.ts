// The keys `notify` and `outbox`.
import * as z from "zod";
import type { StoreEntry } from "../stores/registry.ts";
import { globMatcher } from "./globs.ts";
import { defaultOutbox, type OutboxPlace, whyNoOutbox } from "./outbox.ts";
import { type Complain, type Path, suggest } from "./problems.ts";
import type { ReferenceReader } from "./reference-reader.ts";
import { type SecretReference, splitReference } from "./references.ts";
import type { Sync } from "./sync.ts";
import { fixedStart, hasPlaceholder, matcherOf } from "./template.ts";

const NOTICE_EVENTS = ["written", "refused", "expiring", "not_served"] as const;
export type NoticeEvent = (typeof NOTICE_EVENTS)[number];

const text = z.string().min(1);
const secret = text.describe("A reference: env:VARIABLE, STORE:NAME or STORE:NAME#FIELD.");
const secretUrl = text.describe("A URL, or a reference to one.");
const url = z.url({ protocol: /^https?$/ });
const ref = text.default("main").describe("The branch or tag to run on.");
const timeout = (seconds: number) => z.number().min(0.1).max(3600).default(seconds);
const syncs = z
  .union([z.array(text).min(1), text])
  .optional()
  .describe("Globs of the syncs that it is notified of; all by default.");
const events = (...usual: NoticeEvent[]) => z.array(z.enum(NOTICE_EVENTS)).min(1).default(usual);

const forMessages = { syncs, events: events(...NOTICE_EVENTS), timeoutSeconds: timeout(10) };
const forPipelines = {
  syncs,
  events: z.array(z.literal("written")).min(1).default(["written"]),
  token: secret,
  timeoutSeconds: timeout(10),
};

const receiver = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.literal("webhook"),
    url: secretUrl,
    secret,
    headers: z.record(text, text).default({}).describe("Further headers. A value may be a reference."),
    ...forMessages,
  }),
  z.strictObject({ type: z.literal("slack"), url: secretUrl, ...forMessages }),
  z.strictObject({
    type: z.literal("terraform"),
    url: url.default("https://app.terraform.io"),
    workspace: text.regex(/^ws-\w+$/, "must be the workspace's id, which starts with ws-, and not its name."),
    autoApply: z.boolean().optional().describe("The workspace's own setting by default."),
    ...forPipelines,
  }),
  z.strictObject({
    type: z.literal("github"),
    url: url.default("https://api.github.com").describe("For Enterprise Server, https://HOST/api/v3."),
    repository: text.regex(/^[\w-][\w.-]*\/(?!\.+$)[\w.-]+$/, "must be OWNER/NAME."),
    workflow: z.union([text.regex(/^(\d+|[^/]+\.ya?ml)$/, "must be a file's name with no folder, or an id."), z.int()]),
    ref,
    inputs: z.record(text, z.string()).optional(),
    ...forPipelines,
  }),
  z.strictObject({
    type: z.literal("gitlab"),
    url: url.default("https://gitlab.com"),
    project: z.union([text, z.int()]).describe("The project's id, or its path such as group/name."),
    ref,
    variables: z.record(text, z.string()).optional(),
    ...forPipelines,
  }),
  z.strictObject({
    type: z.literal("atlantis"),
    url,
    repository: text,
    ref,
    baseBranch: text.optional().describe("The branch that `ref` is on, where that is a tag or a commit."),
    vcs: z.enum(["Github", "Gitlab"]).default("Github"),
    projects: z.array(text).min(1).optional(),
    paths: z
      .array(z.strictObject({ directory: text, workspace: text.optional() }))
      .min(1)
      .optional()
      .describe("The repository's root by default, unless there are projects."),
    ...forPipelines,
    // Atlantis answers only when the plan has ended.
    timeoutSeconds: timeout(600),
  }),
  z.strictObject({
    type: z.literal("command"),
    run: z.array(z.string()).min(1).describe("The program and its arguments. No shell reads them."),
    syncs,
    events: events("written"),
    timeoutSeconds: timeout(60),
  }),
]);

/** Its keys would otherwise be called wrong one by one. */
function refuseLoneEntry(input: unknown, { issues }: z.core.ParsePayload): unknown {
  if (typeof input !== "object" || input === null || Array.isArray(input)) return input;
  const fix =
    "type" in input
      ? 'Put "- " before each entry that has a `type`.'
      : "Write `notify: [{ type: webhook, url: URL, secret: SECRET, events: [written, refused] }]`.";
  issues.push({ code: "custom", input, message: `must be a list. ${fix}` });
  return input;
}

export const notifyKeys = {
  notify: z
    .preprocess(refuseLoneEntry, z.array(receiver))
    .optional()
    .describe("Who is notified of writes and problems."),
  outbox: z
    .union([text, z.literal(false)])
    .optional()
    .describe(
      "STORE:NAME of the secret that keeps unsent notifications; beside the destinations by default. false keeps none.",
    ),
};

export type ReceiverOptions = z.infer<typeof receiver>;
export type OptionsOf<Type> = Extract<ReceiverOptions, { type: Type }>;

export const isUrl = (value: string): boolean => /^https?:\/\//.test(value) && URL.canParse(value);

interface Building {
  references: ReferenceReader;
  /** Takes the references that are found. */
  secrets: Map<string, SecretReference>;
  stores: ReadonlyMap<string, StoreEntry>;
  /** The config's folder. */
  folder: string;
  syncs: Sync[];
  complain: Complain;
}

/** Checks both keys, and gives the outbox if there is one. */
export function readNotify(
  { notify = [], outbox }: { notify?: ReceiverOptions[]; outbox?: string | false },
  building: Building,
): OutboxPlace | undefined {
  const { references, secrets, stores, syncs, folder, complain } = building;
  for (const [index, options] of notify.entries()) checkReceiver(options, ["notify", index], building);
  if (outbox === false) return undefined;
  if (outbox === undefined) return notify.length ? defaultOutbox(stores.values(), syncs, folder) : undefined;
  const reference = references.stored(outbox, ["outbox"]);
  const problem = reference && whyNoOutbox(reference, syncs, [...secrets.values()]);
  if (problem) complain(["outbox"], problem);
  return reference;
}

/** A sync's name is no path, so `*` takes a `/` in it too. */
export function syncMatcher(globs: string | string[] | undefined): (sync: string) => boolean {
  if (!globs) return () => true;
  const withoutSlashes = (text: string) => text.replaceAll("/", "\u2215");
  const [asPath, asText] = [globMatcher(globs), globMatcher([globs].flat().map(withoutSlashes))];
  // `a/**/b` matches `a/b` only as a path. A negated glob would match all that it fails to.
  const isNegated = [globs].flat().some((glob) => glob.startsWith("!"));
  return (sync) => asText(withoutSlashes(sync)) || (!isNegated && asPath(sync));
}

function checkReceiver(options: ReceiverOptions, path: Path, building: Building) {
  const { references, secrets, stores, complain } = building;
  function readSecret(value: string, ...keys: string[]): void {
    const reference = references.secret(value, [...path, ...keys]);
    if (reference) secrets.set(value, reference);
  }
  if ("secret" in options) readSecret(options.secret, "secret");
  if ("token" in options) readSecret(options.token, "token");
  if ("url" in options && !isUrl(options.url)) readSecret(options.url, "url");
  if ("run" in options && (!options.run[0] || options.run.join().includes("\0"))) {
    complain([...path, "run"], "must start with a program, and contain no NUL.");
  }
  if ("syncs" in options) checkSyncGlobs(options.syncs, [...path, "syncs"], building);
  if (!("headers" in options)) return;
  for (const [name, value] of Object.entries(options.headers)) {
    const store = splitReference(value)?.store;
    if (!/^[\w-]+$/.test(name)) complain([...path, "headers", name], "a name contains letters, digits, - and _ only.");
    if (/^(webhook-.*|content-(type|length)|transfer-encoding|connection|host)$/i.test(name)) {
      complain([...path, "headers", name], "certcanon sets this header itself. Remove it.");
    }
    if (store && (store === "env" || stores.has(store))) readSecret(value, "headers", name);
    else if (/[^\t -~]/.test(value)) complain([...path, "headers", name], "must be one line of ASCII.");
  }
}

function checkSyncGlobs(globs: string | string[] = [], path: Path, { syncs, complain }: Building): void {
  // The config of `scan` needs no syncs.
  if (!syncs.length) return;
  for (const [index, glob] of [globs].flat().entries()) {
    if (syncs.some(({ name }) => couldMatch(glob, name))) continue;
    const choices = syncs.map(({ name }) => name.replace(/\{\w+(\*\*)?\}/g, (_, deep) => deep ?? "*"));
    const hint = hasPlaceholder(glob) ? "Write * in place of a placeholder." : suggest(glob, choices);
    complain(Array.isArray(globs) ? [...path, index] : path, `no sync can have such a name. ${hint}`);
  }
}

/** A pattern's matches are not known yet, so a glob is ruled out only by the text before its first wildcard. */
function couldMatch(glob: string, syncName: string): boolean {
  if (!hasPlaceholder(syncName)) return syncMatcher(glob)(syncName);
  if (hasPlaceholder(glob)) return false;
  const wildcardAt = glob.search(/[*?[{(!+@|\\]/);
  if (wildcardAt < 0) return matcherOf(syncName)(glob) !== undefined;
  const [globStart, nameStart] = [glob.slice(0, wildcardAt), fixedStart(syncName)];
  return globStart.startsWith(nameStart) || nameStart.startsWith(globStart);
}
