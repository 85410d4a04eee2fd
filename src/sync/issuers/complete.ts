import { pickLeaf } from "../../canon/leaf.ts";
import { holdsPart, type Sync } from "../../config/sync.ts";
import { type Fault, isFault, toFault } from "../../model/fault.ts";
import type { Certificate } from "../../model/material.ts";
import type { Decoded } from "../decide/wanted.ts";
import type { StoredValue } from "../destinations/driver.ts";
import { driverOf } from "../destinations/drivers.ts";
import type { Engine, RunOptions } from "../engine.ts";
import type { Observation } from "../read/observe.ts";
import { findMissingIssuers } from "./missing-issuers.ts";

/** The step between decoding and deciding that `fetchIssuers` asks for. A forced run reuses no stored chain. */
export async function withMissingIssuers(
  { sync, inputs, decoded }: { sync: Sync; inputs: Observation; decoded: Decoded | Fault },
  { force, rollback }: RunOptions,
  { issuerDownloads, clock }: Engine,
): Promise<Decoded | Fault> {
  const { fetchIssuers: hosts, select, keyType, to } = sync;
  if (!hosts || rollback || isFault(decoded) || !decoded.material.certificates.length) return decoded;
  const { material, trust } = decoded;
  const needsRoot = to.some((one) => holdsPart(one, "root") || (one.includeRoot && holdsPart(one, "chain")));
  if (!trust && !needsRoot && !to.some((one) => holdsPart(one, "chain"))) return decoded;
  try {
    const now = clock.now();
    const { leaf } = pickLeaf(material, { select, keyType, now });
    const { certificates } = material;
    const stored = force ? undefined : () => storedIssuers(inputs, leaf, now);
    const search = { leaf, certificates, trust, hosts, needsRoot, stored, downloads: issuerDownloads, clock };
    return { trust, material: { ...material, certificates: [...certificates, ...(await findMissingIssuers(search))] } };
  } catch (error) {
    return toFault(error);
  }
}

async function storedIssuers(
  { destinations, passwords }: Observation,
  leaf: Certificate,
  now: number,
): Promise<Certificate[]> {
  const values: StoredValue[] = [];
  for (const { destination, state } of destinations) {
    if (isFault(state)) continue;
    values.push(...(await driverOf(destination).inspect(state, { passwords, leafIsCa: leaf.isCa, now })));
  }
  const holdsThisLeaf = (value: StoredValue) => value.leaf?.sha256 === leaf.sha256;
  // A chain that is stored by itself belongs to the leaf in another part of the set.
  if (values.some((value) => value.leaf) && !values.some(holdsThisLeaf)) return [];
  return values
    .filter((value) => !value.leaf || holdsThisLeaf(value))
    .flatMap(({ material }) => material.certificates)
    .filter(({ sha256 }) => sha256 !== leaf.sha256);
}
