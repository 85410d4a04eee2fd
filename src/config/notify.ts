// The keys `notify` and `outbox`.
import * as z from "zod";
import { UsageError } from "../model/errors.ts";
import { globMatcher } from "./globs.ts";
import { type Complain, type Path, suggest } from "./problems.ts";
import type { ReferenceReader } from "./reference-reader.ts";
import { folderKeys, isStored, type Reference, type SecretReference, secretKey, splitReference } from "./references.ts";
import { inputsOf, type Sync } from "./sync.ts";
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
  .describe("Globs of the syncs to tell of; all by default.");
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

/** An entry whose dash was forgotten would be taken for the single webhook, and its keys called wrong one by one. */
function refuseLoneEntry(input: unknown, { issues }: z.core.ParsePayload): unknown {
  if (typeof input === "object" && input !== null && "type" in input) {
    issues.push({ code: "custom", input, message: 'must be a list. Put "- " before each entry that has a `type`.' });
  }
  return input;
}

export const notifyKeys = {
  notify: z
    .preprocess(refuseLoneEntry, z.union([z.array(receiver), z.strictObject({ url: secretUrl, secret })]))
    .optional()
    .describe("The receivers to tell of writes and problems, or one signed webhook."),
  outbox: text.optional().describe("STORE:NAME of the secret that keeps what receivers are owed."),
};

export type ReceiverOptions = z.infer<typeof receiver>;
export type OptionsOf<Type> = Extract<ReceiverOptions, { type: Type }>;
export type NotifyOptions = z.infer<typeof notifyKeys.notify>;

export const isUrl = (value: string): boolean => /^https?:\/\//.test(value) && URL.canParse(value);

interface Building {
  references: ReferenceReader;
  /** Takes the references that are found. */
  secrets: Map<string, SecretReference>;
  stores: ReadonlyMap<string, unknown>;
  syncs: Sync[];
  complain: Complain;
}

/** Checks both keys, and gives the outbox. */
export function readNotify(
  raw: { notify?: NotifyOptions; outbox?: string },
  building: Building,
): Reference | undefined {
  const { notify = [], outbox } = raw;
  if (!Array.isArray(notify)) checkReceiver(notify, ["notify"], building);
  else for (const [index, options] of notify.entries()) checkReceiver(options, ["notify", index], building);

  const reference = outbox === undefined ? undefined : building.references.stored(outbox, ["outbox"]);
  const problem = reference && outboxProblem(reference, building);
  if (problem) building.complain(["outbox"], problem);
  return reference;
}

function checkReceiver(options: ReceiverOptions | { url: string; secret: string }, path: Path, building: Building) {
  const { references, secrets, stores, complain } = building;
  function readSecret(value: string, ...keys: string[]): void {
    const reference = references.secret(value, [...path, ...keys]);
    if (reference) secrets.set(value, reference);
  }
  if ("secret" in options) readSecret(options.secret, "secret");
  if ("token" in options) readSecret(options.token, "token");
  if ("url" in options && !isUrl(options.url)) readSecret(options.url, "url");
  if ("run" in options && (!options.run[0] || options.run.join().includes("\0"))) {
    complain([...path, "run"], "must start with a program, and hold no NUL.");
  }
  if ("syncs" in options) checkSyncGlobs(options.syncs, [...path, "syncs"], building);
  if (!("headers" in options)) return;
  for (const [name, value] of Object.entries(options.headers)) {
    const store = splitReference(value)?.store;
    if (!/^[\w-]+$/.test(name)) complain([...path, "headers", name], "a name holds letters, digits, - and _ only.");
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
  if (!hasPlaceholder(syncName)) return globMatcher(glob)(syncName);
  if (hasPlaceholder(glob)) return false;
  const wildcardAt = glob.search(/[*?[{(!+@|\\]/);
  if (wildcardAt < 0) return matcherOf(syncName)(glob) !== undefined;
  const [globStart, nameStart] = [glob.slice(0, wildcardAt), fixedStart(syncName)];
  return globStart.startsWith(nameStart) || nameStart.startsWith(globStart);
}

function outboxProblem(outbox: Reference, { syncs, secrets }: Building): string | undefined {
  const { traits, title } = outbox.store;
  if (traits.isSourceOnly || traits.holds === "certificate") return `cannot be kept in ${title}. Choose another store.`;
  if (outbox.field !== undefined) return "must be a whole secret. Remove the #FIELD.";
  if (/[{*]/.test(outbox.name) || !traits.name.pattern.test(outbox.name)) {
    return `must name one secret: ${traits.name.rule}.`;
  }
  const user = syncs.find((sync) =>
    [...inputsOf(sync), ...sync.to.map(({ secret }) => secret)].some((other) => overlapsOutbox(other, outbox)),
  );
  if (user) return `sync "${user.name}" reads or writes it. Give the outbox a name of its own, outside every source.`;
  const isToken = [...secrets.values()].filter(isStored).some((token) => overlapsOutbox(token, outbox));
  return isToken ? "a token is kept there. Give the outbox a name of its own." : undefined;
}

/** Whether a reference is the outbox, or a folder that holds it. */
export const overlapsOutbox = (reference: Reference, outbox: Reference | undefined): boolean =>
  outbox !== undefined && [secretKey(outbox), ...folderKeys(outbox)].includes(secretKey(reference));

/** For a process that is one of several shards. */
export function checkSharedOutbox({ outbox, lock }: { outbox?: Reference; lock?: unknown }): void {
  if (!outbox || lock || outbox.store.traits.hasCompareAndSwap) return;
  const cause = `shards would overwrite each other's outbox, since ${outbox.store.title} has no compare-and-swap`;
  throw new UsageError(`${cause}. Set \`lock\`, or keep the outbox in another store.`);
}
