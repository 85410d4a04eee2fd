// What each command prints with --json. `npm run schema` turns these into config/schemas/.
import * as z from "zod";

const text = (description: string) => z.string().describe(description);
const texts = (description: string) => z.array(z.string()).describe(description);
const flag = (description: string) => z.boolean().describe(description);
const time = (description: string) => z.string().meta({ description, format: "date-time" });
const hash = (description: string) => text(`${description}, in lower-case hex.`);
const oneOf = (description: string, ...values: [string, ...string[]]) => z.enum(values).describe(description);
const list = (description: string, fields: z.ZodRawShape) => z.array(z.strictObject(fields)).describe(description);

const sync = text("The name of the sync.");
const secret = text("The secret, as STORE:NAME.");
const version = text("The store's name for the version.");
const code = text("The code, as in the log.");
const message = text("The cause, and its fix.");
const writtenAt = time("When the version was written. Null where the store does not say.").nullable();
const subject = text("The subject, on one line.");
const issuer = text("The issuer, on one line.");
const serial = hash("The serial number");
const names = texts("The alternative names, or else the common name.");
const sha256 = hash("The SHA-256 of the certificate");
const spkiSha256 = hash("The SHA-256 of the public key");
const keyAlgorithm = text("The key's type and size, such as RSA 2048 or EC P-256.");
const notBefore = time("When the certificate begins.");
const notAfter = time("When the certificate ends.");
const keyDenied = flag("It contains a key that is listed in denyKeys.");
const kind = oneOf("The kind of material.", "certificate", "bundle", "csr");
const layout = text("Its format, or each field with its format. Plain words where no format fits.");
const canonical = flag("It has the bytes that certcanon would write in this layout.");
const managedBy = text("The sync that writes it.").nullable();

const certificate = {
  subject: subject.nullable(),
  names,
  issuer: issuer.nullable(),
  serial: serial.nullable(),
  keyAlgorithm: keyAlgorithm.nullable(),
  spkiSha256: spkiSha256.nullable(),
  sha256: sha256.nullable(),
  notBefore: notBefore.nullable(),
  notAfter: notAfter.nullable(),
  daysLeft: z.number().describe("Whole days until the end; negative after it.").nullable(),
};

const inventory = {
  sync,
  secret,
  version: version.nullable(),
  writtenAt,
  ...certificate,
  cas: list("Of a bundle or a chain: each of its certificates, in the order that they end.", certificate),
  expired: flag("The certificate has ended."),
  expiredCas: texts("The subjects of the expired CAs that are stored with it."),
  keyDenied,
};

const status = z.strictObject({
  problems: list("What is wrong, worst first. A problem at several destinations has an entry for each.", {
    sync: sync.optional(),
    code,
    severity: oneOf("Any error makes the command exit 1.", "error", "warning"),
    message,
    secret: secret.optional(),
    address: text("The endpoint, as in serves.").optional(),
    receiver: text("The receiver in notify whose delivery has failed.").optional(),
  }),
  rotations: list("The CAs that overlapHours keeps in a bundle.", {
    sync,
    subject,
    sha256,
    leaves: texts("The destinations and endpoints whose leaves still need it."),
    until: time("When it is removed. Null while a leaf needs one of the kept CAs.").nullable(),
  }),
  destinations: list("Each destination with its leaf or, in a bundle or chain, the certificate that expires next.", {
    ...inventory,
    inSync: flag("The outcome is unchanged. It may still have a problem, such as expired."),
    outcome: oneOf("How a pass would end.", "unchanged", "would_write", "paused", "refused", "failed"),
    reason: oneOf("Why it would be written.", "created", "rotated", "reformatted", "restored").optional(),
    code: text("Why it is refused or failed.").optional(),
    message: message.optional(),
  }),
  orphans: list("The secrets that a pattern or a fan-out no longer renews.", inventory),
  leftCopies: list("The orphans in namespaces that are no longer chosen.", { sync, secret }),
  warnings: list("The warnings of the dry run. Each is among the problems too.", { sync, code, message }),
});

const state = oneOf("What is served.", "current", "stale", "incomplete_chain", "unreachable");

const verify = z.strictObject({
  endpoints: list("Each endpoint in serves, with the worst state of its IP addresses.", {
    sync,
    address: text("The endpoint, as in serves."),
    state,
    serverName: text("The name that was asked for.").nullable(),
    message: message.optional(),
    ips: list("Each IP address, with the leaf that it presents.", {
      ip: text("The IP address."),
      state,
      sha256: sha256.nullable(),
      notAfter: notAfter.nullable(),
    }),
  }),
  problems: list("The destinations that cannot be read, or contain no leaf yet.", { sync, code, message }),
});

const fromTo = (value: z.ZodType) => z.strictObject({ from: value, to: value }).optional();

const changes = z.union([
  z.strictObject({
    sha256: fromTo(sha256),
    issuer: fromTo(issuer),
    root: fromTo(text("The name of the root.")),
    keyType: fromTo(text("The type of key, such as rsa or ec.")),
    keyAlgorithm: fromTo(text("Its size or curve, such as RSA 2048, where the type is the same.")),
    subject: fromTo(text("The subject, where more than its common name differs.")),
    names: fromTo(names),
    notAfter: fromTo(notAfter),
    key: oneOf("Whether the key changed.", "same", "new").optional(),
  }),
  z.strictObject({ added: texts("The subjects that a bundle gained."), removed: texts("Those that it lost.") }),
]);

const history = z.strictObject({
  destinations: list("The sync's destinations.", {
    sync,
    secret,
    hasHistory: flag("The store gives earlier versions back."),
    code: text("Why it could not be read.").optional(),
    message: message.optional(),
    versions: list("Its readable versions, newest first.", {
      version,
      current: flag("It is the current version."),
      state: oneOf("What became of it.", "accepted", "taken_back", "pending", "refused", "staged", "unknown"),
      held: flag("A rollback's hold keeps its material out."),
      pinned: flag("The config's adopt names it."),
      writtenAt,
      subject: subject.nullable(),
      sha256: sha256.nullable(),
      issuer: issuer.nullable(),
      names,
      notAfter: notAfter.nullable(),
      spkiSha256: spkiSha256.nullable(),
      certificates: z.number().describe("How many certificates it contains."),
      problem: text("Why it cannot be read whole.").nullable(),
      keyDenied,
      changes: changes.describe("How it differs from the live version before it.").nullable(),
      usagesDropped: texts("The extended key usages that only the live version before it has."),
      refusal: z
        .strictObject({ code, message: text("The cause.") })
        .describe("Why it was refused, where the versions show that.")
        .nullable(),
    }),
  }),
});

const scan = z.strictObject({
  secrets: list("The secrets with certificate material, and those that cannot be read; the worst first.", {
    secret,
    kind: kind.nullable(),
    layout: layout.nullable(),
    subject: subject.nullable(),
    names,
    notAfter: notAfter.nullable(),
    spkiSha256: spkiSha256.nullable(),
    canonical,
    managedBy,
    problems: texts("The codes of its problems, worst first."),
    reasons: texts("A sentence for each problem."),
    versions: list("With --key: the readable versions that contain the key.", {
      version,
      current: flag("It is the current version."),
      writtenAt,
      hasPrivateKey: flag("False where it has only a certificate or a request for the key."),
    }).optional(),
  }),
  notes: texts("With --key: what the search could not cover, and other advice.").optional(),
});

const place = text("Where it was found.");

const inspect = z.strictObject({
  kind,
  refused: flag("A sync of that kind would refuse the input."),
  certificates: list("Each certificate, once.", {
    sha256,
    subject,
    issuer,
    issuerSha256: hash("The SHA-256 of its issuer, if that is in the input").optional(),
    issuerUrls: texts("Where its issuer can be downloaded."),
    serial,
    names,
    notBefore,
    notAfter,
    isCa: flag("It has the CA flag."),
    selfSigned: flag("It is its own issuer."),
    keyAlgorithm,
    spkiSha256,
    role: oneOf("What a sync would do with it.", "leaf", "chain", "bundle", "dropped").optional(),
    place,
  }),
  keys: list("Each private key, once.", { spkiSha256, keyAlgorithm, publishable: flag("It can be written."), place }),
  requests: list("Each signing request.", {
    signedSha256: hash("The SHA-256 of the signed part"),
    subject,
    keyAlgorithm,
    spkiSha256,
    signatureValid: flag("Its own key verifies its signature."),
    place,
  }),
  findings: list("What would be fixed or dropped. A refusal is the last.", { code, message }),
  consumers: list("With --for: each consumer's verdict.", {
    consumer: text("The name given to --for."),
    accepted: flag("It would take the material."),
    code: code.optional(),
    message: message.optional(),
  }),
  secrets: list("With -c: the secrets that were read.", { secret, version, layout, canonical, managedBy }).optional(),
});

const explain = z.strictObject({
  changes: list("Each attribute whose material the plan changes.", {
    address: text("The resource or output."),
    action: oneOf("What Terraform would do.", "update", "replace"),
    attribute: text("The attribute."),
    field: text("The place within the attribute, if its value is JSON or YAML.").optional(),
    verdict: oneOf("Why it changes.", "regression", "recreated", "deferred_read", "cosmetic", "rotation", "unknown"),
    fails: flag("It makes the command exit 1."),
    details: texts("What changes, or why the plan does not say."),
    advice: text("The details, and what to do."),
  }),
  created: texts("The resources with material that are created, and have no old value to compare."),
  deleted: texts("Those that are deleted."),
});

export const OUTPUT_SCHEMAS = { status, verify, history, scan, inspect, explain };

/** The published schema allows further fields, since a later release may add some. */
export function toPublishedSchema(command: keyof typeof OUTPUT_SCHEMAS): object {
  const schema = z.toJSONSchema(OUTPUT_SCHEMAS[command], {
    target: "draft-7",
    override({ jsonSchema }) {
      delete jsonSchema.additionalProperties;
    },
  });
  return { title: `The output of certcanon ${command} --json`, ...schema };
}
