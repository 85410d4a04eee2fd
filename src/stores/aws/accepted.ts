// The mark of the accepted version is two labels on that version, so every read of the version shows it:
//   CERTCANON_ACCEPTED[_PART]                 moved by compare-and-swap
//   CERTCANON_N[PART]_COUNT_DELIVERY_NOTE     added before that move. Of several on one version, the highest count wins.
import { isSameMark, type MarkRecord, markOf, recordOf } from "../accepted.ts";
import type { AcceptedMarks } from "../store.ts";
import { ignoreStoreError, instead } from "../transport/failure.ts";
import { type Api, CURRENT, OUR_LABELS } from "./api.ts";
import { type AwsPresent, present } from "./snapshot.ts";
import { labelsOf, readVersion, unlabel, type VersionLabels } from "./versions.ts";

/** Earlier releases kept an adopted version with this label. */
const PINNED = `${OUR_LABELS}PINNED`;
/** A secret may have 20 labels. So many unused notes stay, since they may belong to writes that are under way. */
const SPARE_NOTES = 1;

interface Note extends MarkRecord {
  label: string;
  count: number;
}

const acceptedLabel = (part?: string) => `${OUR_LABELS}ACCEPTED${part ? `_${part}` : ""}`;
const notePrefix = (part = "") => `${OUR_LABELS}N${part}_`;

/** The highest count first. */
function notesIn(labels: VersionLabels, part?: string): Note[] {
  const notes: Note[] = [];
  for (const [version, names = []] of Object.entries(labels)) {
    for (const label of names.filter((name) => name.startsWith(notePrefix(part))).sort()) {
      const [count, ...rest] = label.slice(notePrefix(part).length).split("_");
      // A job may choose a version id that contains underscores.
      const note = rest.pop() ?? "";
      notes.push({ label, version, count: Number(count), delivery: rest.join("_") || undefined, note });
    }
  }
  return notes.sort((a, b) => b.count - a.count);
}

function markIn(labels: VersionLabels, part?: string): (MarkRecord & { label?: string }) | undefined {
  const version = Object.keys(labels).find((other) => labels[other]?.includes(acceptedLabel(part)));
  if (version === undefined) return undefined;
  return notesIn(labels, part).find((note) => note.version === version) ?? { version, note: "" };
}

export function acceptedMarks(api: Api): AcceptedMarks {
  /** False if the label is not where `from` says. */
  const moveLabel = (name: string, label: string, to: string | undefined, from?: string) =>
    api
      .moveLabel({ SecretId: name, VersionStage: label, MoveToVersionId: to, RemoveFromVersionId: from })
      .then(() => true, instead(false, "conflict", "missing"));

  /** A version that somebody has made current again counts as new, whenever it was created. */
  async function isOlder(name: string, labels: VersionLabels, version: string, marked: string): Promise<boolean> {
    if (version === marked || labels[version]?.includes(CURRENT)) return false;
    const [next, earlier] = await Promise.all([readVersion(api, name, version), readVersion(api, name, marked)]);
    return (next?.writtenAt ?? 0) < (earlier?.writtenAt ?? 0);
  }

  /** The winner of the race may have added the very same label, and then it is the only one of its count. */
  async function withdraw(name: string, ours: Note, part?: string): Promise<void> {
    const labels = await labelsOf(api, name);
    const rivals = notesIn(labels, part).filter(
      ({ version, count }) => version === ours.version && count >= ours.count,
    );
    if (rivals.some(({ label }) => label !== ours.label)) await unlabel(api, name, ours.version, ours.label);
  }

  return {
    async read(name, current, part) {
      let value = current as AwsPresent;
      if (!value.labels.includes(acceptedLabel(part))) {
        const found = await api
          .get({ SecretId: name, VersionStage: acceptedLabel(part) })
          .catch(instead(undefined, "missing"));
        if (!found) return undefined;
        value = present(found);
      }
      const { version, labels } = value;
      const { delivery, note = "" } = markIn({ [version]: labels }, part) ?? {};
      return markOf({ version, delivery, note }, current, async () => value);
    },

    async write(name, next, earlier, part) {
      const labels = await labelsOf(api, name);
      const stored = markIn(labels, part);
      const record = recordOf(next);
      if (!isSameMark(stored, earlier)) return false;
      if (isSameMark(stored, record)) return true;
      if (stored && (await isOlder(name, labels, record.version, stored.version))) return false;

      const notes = notesIn(labels, part);
      const unused = notes.filter(({ label }) => label !== stored?.label);
      for (const { version, label } of unused.splice(SPARE_NOTES)) await unlabel(api, name, version, label);
      const count = (notes[0]?.count ?? 0) + 1;
      const label = `${notePrefix(part)}${count}_${record.delivery ?? ""}_${record.note}`;
      if (!(await moveLabel(name, label, record.version))) return false;

      // On the same version, taking the old note off is the compare-and-swap.
      const isMove = stored?.version !== record.version;
      const hasWon = isMove
        ? await moveLabel(name, acceptedLabel(part), record.version, stored?.version)
        : !stored.label || (await moveLabel(name, stored.label, undefined, stored.version));
      if (!hasWon) {
        await withdraw(name, { ...record, label, count }, part);
        return false;
      }

      // A note on another version may belong to a move that can still succeed, unless we have moved the mark.
      const outdated: { version: string; label: string }[] = unused.filter(
        ({ version }) => isMove || version === record.version,
      );
      if (isMove && stored?.label) outdated.push({ version: stored.version, label: stored.label });
      const pinned = Object.keys(labels).find((version) => labels[version]?.includes(PINNED));
      if (pinned) outdated.push({ version: pinned, label: PINNED });
      // The mark is set, so a failure here must not hide that. A later write removes what is left.
      for (const other of outdated) await unlabel(api, name, other.version, other.label).catch(ignoreStoreError);
      // Taking the old note off does not stop a move, which would leave the delivery's note behind.
      return isMove || !record.delivery || markIn(await labelsOf(api, name), part)?.version === record.version;
    },

    readDelivery: (name, { delivery = "" }) => readVersion(api, name, delivery),
  };
}
