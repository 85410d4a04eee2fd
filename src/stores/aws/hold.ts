// A hold is two labels on one version, since a sync may read values but not tags. A read by the fixed label
// CERTCANON_HOLD gives the version's other labels, and the one named CERTCANON_HOLD_<version>_<mark> carries the mark.
import { StoreError } from "../../model/errors.ts";
import { instead } from "../transport/failure.ts";
import { type Api, OUR_LABELS } from "./api.ts";
import { currentOf, type LabelledVersion, labelledVersions, unlabel } from "./versions.ts";

const HOLD = `${OUR_LABELS}HOLD`;

/** A label can be on one version only. With the version in its name, a mark can be copied before its hold moves. */
const markLabel = (version: string, mark: string) => `${HOLD}_${version}_${mark}`;

export const isHoldLabel = (label: string): boolean => label.startsWith(HOLD);

function markAmong(labels: string[]): string | undefined {
  const label = labels.find((other) => other.startsWith(`${HOLD}_`));
  return label?.slice(label.lastIndexOf("_") + 1);
}

export async function readHold(api: Api, name: string): Promise<string | undefined> {
  const held = await api.get({ SecretId: name, VersionStage: HOLD }).catch(instead(undefined, "missing"));
  return markAmong(held?.VersionStages ?? []);
}

export async function writeHold(api: Api, name: string, mark: string | undefined): Promise<void> {
  const versions = await labelledVersions(api, name);
  if (mark === undefined) return dropLabels(api, name, versions, []);
  // Terraform shows the labels of the current version.
  const current = currentOf(versions);
  const carrier = versions.find((version) => version !== current) ?? current;
  if (!carrier) throw new StoreError("the secret has no version that could carry a hold");
  await placeHold(api, name, versions, carrier, mark);
}

/** Moves a hold to the current version, if it is on the one that is about to lose its labels. */
export async function rescueHold(api: Api, name: string, versions: LabelledVersion[], from: LabelledVersion) {
  const mark = markAmong(from.labels);
  const current = currentOf(versions);
  if (from.labels.includes(HOLD) && mark && current) return placeHold(api, name, versions, current, mark);
  return dropLabels(api, name, [from], []);
}

/** In this order, a reader finds a mark at every step. */
async function placeHold(api: Api, name: string, versions: LabelledVersion[], carrier: LabelledVersion, mark: string) {
  const wanted = [markLabel(carrier.version, mark), HOLD];
  for (const label of wanted.filter((other) => !carrier.labels.includes(other))) {
    await api.moveLabel({
      SecretId: name,
      VersionStage: label,
      MoveToVersionId: carrier.version,
      RemoveFromVersionId: versions.find(({ labels }) => labels.includes(label))?.version,
    });
  }
  await dropLabels(api, name, versions, wanted);
}

async function dropLabels(api: Api, name: string, versions: LabelledVersion[], keep: string[]): Promise<void> {
  for (const { version, labels } of versions) {
    const unwanted = labels.filter((label) => isHoldLabel(label) && !keep.includes(label));
    for (const label of unwanted) await unlabel(api, name, version, label);
  }
}
