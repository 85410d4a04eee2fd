// A hold is an annotation. Kubernetes keeps no earlier versions, so the accepted value and a replaced delivery are kept
// in a companion object, NAME.certcanon-accepted[-PART]. It has the original's kind and namespace, so whoever may read
// it may read the original too. The original does not own it, since many jobs replace a Secret by deleting it first.
// Its keys are `mark`, and `accepted.KEY` and `delivery.KEY` for each key of those values.

import { StoreError } from "../../model/errors.ts";
import { type Fields, isSameContent } from "../../model/fields.ts";
import { MIB } from "../../model/limits.ts";
import { companionOf } from "../../permissions/table.ts";
import { decodeMark, encodeMark, recordOf } from "../accepted.ts";
import type { AcceptedMark, Marks, NextMark, Present } from "../store.ts";
import { instead } from "../transport/failure.ts";
import { MANAGER } from "./api.ts";
import type { Layout } from "./layout.ts";
import { COMPANION, HOLD_ANNOTATION, isCompanion, type KubernetesPresent, MANAGED_BY } from "./objects.ts";

const HOLD_ATTEMPTS = 5;
const ACCEPTED = "accepted.";
const DELIVERY = "delivery.";

export function kubernetesMarks(layout: Layout): Marks {
  return {
    readHold: async (_, current) => (current as KubernetesPresent).object.metadata.annotations?.[HOLD_ANNOTATION],
    writeHold: (name, hold) => writeHold(layout, name, hold),

    accepted: {
      async read(name, current, part) {
        const companion = await readCompanion(layout, name, part);
        if (!companion) return undefined;
        const { record, accepted } = companion;
        // A new label or annotation changes the resourceVersion too.
        if (isSameContent(accepted, current.content)) return { ...record, version: current.version, value: current };
        const value: Present = { state: "present", version: record.version, content: accepted };
        return { ...record, value, currentWrittenAt: current.writtenAt };
      },

      write: (name, next, earlier, part) => writeAccepted(layout, name, next, earlier, part),

      async readDelivery(name, { delivery: version }, part) {
        const companion = await readCompanion(layout, name, part);
        if (!version || companion?.record.delivery !== version || !companion.delivery.size) return undefined;
        return { state: "present", version, content: companion.delivery };
      },
    },
  };
}

/** It updates rather than patches, since a sync's Role has no `patch`. */
async function writeHold(layout: Layout, name: string, hold: string | undefined): Promise<void> {
  const { objects, objectName } = layout.locate(name);
  for (let attempt = 0; attempt < HOLD_ATTEMPTS; attempt++) {
    const object = await objects.get(objectName);
    const { [HOLD_ANNOTATION]: current, ...annotations } = object.metadata.annotations ?? {};
    if (current === hold) return;
    if (hold !== undefined) annotations[HOLD_ANNOTATION] = hold;
    const update = objects.update({ ...object, metadata: { ...object.metadata, annotations } });
    if (await update.catch(instead(undefined, "conflict", "interrupted", "timeout"))) return;
  }
  throw new StoreError(`the hold could not be changed, since the ${layout.kind.title} kept changing; try again`);
}

async function readCompanion(layout: Layout, name: string, part?: string) {
  const { objects, objectName } = layout.locate(name);
  const where = `the ${layout.kind.title} ${companionOf(objectName, part)}`;
  const object = await objects.get(companionOf(objectName, part)).catch(instead(undefined, "missing"));
  if (!object) return undefined;
  if (!isCompanion(object.metadata)) throw new StoreError(`${where} is not certcanon's, which needs that name`);
  const fields = layout.kind.fieldsOf(object);
  const record = decodeMark(`${fields.get("mark")?.bytes}`, where);
  return { object, record, accepted: unpack(fields, ACCEPTED), delivery: unpack(fields, DELIVERY) };
}

async function writeAccepted(
  layout: Layout,
  name: string,
  next: NextMark,
  earlier: AcceptedMark | undefined,
  part?: string,
): Promise<boolean> {
  const { objects, objectName } = layout.locate(name);
  const stored = await readCompanion(layout, name, part);
  if (Boolean(stored) !== Boolean(earlier)) return false;
  const record = recordOf(next);
  if (stored && earlier) {
    // `read` may have given the mark a later version with the same data, so values are compared and not versions.
    const isSameValue = earlier.value !== undefined && isSameContent(stored.accepted, earlier.value.content);
    if (!isSameValue || stored.record.note !== earlier.note || stored.record.delivery !== earlier.delivery)
      return false;
    if (Number(record.version) < Number(stored.record.version) && !isSameContent(stored.accepted, next.value.content)) {
      // A cluster that was restored from a backup counts from a lower number, so the current version is never older.
      const original = await objects.get(objectName).catch(instead(undefined, "missing"));
      if (record.version !== original?.metadata.resourceVersion) return false;
    }
  }

  const keptDelivery = record.delivery === stored?.record.delivery ? stored?.delivery : undefined;
  const delivery = typeof next.delivery === "object" ? deliveryToKeep(layout, next.delivery) : keptDelivery;
  const needed: Fields = new Map([
    ["mark", { bytes: Buffer.from(encodeMark(record)) }],
    ...pack(next.value.content as Fields, ACCEPTED),
  ]);
  const all: Fields = new Map([...needed, ...pack(delivery, DELIVERY)]);
  // Where both values do not fit in one object, it is the accepted one that must stay.
  const fields = [...all.values()].reduce((size, { bytes }) => size + bytes.length, 0) <= MIB ? all : needed;

  const { title } = layout.kind;
  const companion = {
    apiVersion: "v1",
    kind: title,
    metadata: {
      ...stored?.object.metadata,
      name: companionOf(objectName, part),
      labels: { ...stored?.object.metadata.labels, [MANAGED_BY]: MANAGER, [COMPANION]: "true" },
    },
    ...layout.kind.valuesOf(fields),
    ...(title === "Secret" && { type: COMPANION }),
  };
  const saved = stored ? objects.update(companion) : objects.create(companion);
  return saved.then(() => true, instead(false, "conflict", "missing"));
}

/** A key that a job put in a ConfigMap by mistake must not stay readable there after the undo. */
function deliveryToKeep({ kind }: Layout, { content }: Present): Fields | undefined {
  const fields = content as Fields;
  const hasKey = [...fields.values()].some(({ bytes }) => bytes.includes("PRIVATE KEY"));
  return kind.title === "ConfigMap" && hasKey ? undefined : fields;
}

const pack = (fields: Fields | undefined, prefix: string) =>
  [...(fields ?? [])].map(([key, field]) => [prefix + key, field] as const);

function unpack(fields: Fields, prefix: string): Fields {
  const own = [...fields].filter(([key]) => key.startsWith(prefix));
  return new Map(own.map(([key, field]) => [key.slice(prefix.length), field]));
}
