import { pickLeaf } from "../../canon/leaf.ts";
import { holdsPart, type Sync } from "../../config/sync.ts";
import { type Fault, isFault, toFault } from "../../model/fault.ts";
import type { Certificate, Material } from "../../model/material.ts";
import type { Decoded } from "../decide/wanted.ts";
import { type DestinationInput, type InspectOptions, type StoredValue, storedOf } from "../destinations/driver.ts";
import { driverOf } from "../destinations/drivers.ts";
import type { Engine, RunOptions } from "../engine.ts";
import type { Observation } from "../read/observe.ts";
import { findMissingIssuers } from "./missing-issuers.ts";

interface Step {
  sync: Sync;
  inputs: Observation;
  decoded: Decoded | Fault;
}

/**
 * The step between decoding and deciding. It adds what the sources leave open: the key type, where they have two, and
 * the issuers that `fetchIssuers` asks for. A forced run reuses no stored chain.
 */
export async function completeSources(
  { sync, inputs, decoded }: Step,
  { force, rollback }: RunOptions,
  { issuerDownloads, clock }: Engine,
): Promise<Decoded | Fault> {
  if (rollback || isFault(decoded) || sync.kind !== "certificate") return decoded;
  const { fetchIssuers: hosts, select, keyType } = sync;
  const { material, trust } = decoded;
  const { certificates } = material;
  try {
    const now = clock.now();
    const storedKeyType = !keyType && hasRsaAndEcLeaves(material) ? await findStoredKeyType(inputs, now) : undefined;
    const completed = { ...decoded, storedKeyType };
    if (!hosts || !certificates.length) return completed;
    const needsRoot = sync.to.some((one) => holdsPart(one, "root") || (one.includeRoot && holdsPart(one, "chain")));
    if (!trust && !needsRoot && !sync.to.some((one) => holdsPart(one, "chain"))) return completed;

    const { leaf } = pickLeaf(material, { select, keyType, storedKeyType, now });
    const stored = force ? undefined : () => storedIssuers(inputs, leaf, now);
    const search = { leaf, certificates, trust, hosts, needsRoot, stored, downloads: issuerDownloads, clock };
    const fetched = await findMissingIssuers(search);
    return { ...completed, material: { ...material, certificates: [...certificates, ...fetched] } };
  } catch (error) {
    return toFault(error);
  }
}

const hasRsaAndEcLeaves = ({ certificates }: Material): boolean =>
  ["rsa", "ec"].every((type) => certificates.some(({ isCa, keyType }) => !isCa && keyType === type));

/** What a destination has stored. One that could not be read shows nothing. */
export async function storedValuesOf({ state }: DestinationInput, options: InspectOptions): Promise<StoredValue[]> {
  return isFault(state) ? [] : driverOf(state.destination).inspect({ ...state, snapshot: storedOf(state) }, options);
}

async function findStoredKeyType({ destinations, passwords }: Observation, now: number): Promise<string | undefined> {
  for (const input of destinations) {
    for (const { leaf, material, foreign } of await storedValuesOf(input, { passwords, leafIsCa: false, now })) {
      // An algorithm is named like "RSA 2048" or "EC P-256".
      const algorithm = (leaf ?? material.keys[0])?.keyAlgorithm;
      if (algorithm && !foreign) return algorithm.split(" ")[0]?.toLowerCase();
    }
  }
  return undefined;
}

async function storedIssuers(
  { destinations, passwords }: Observation,
  leaf: Certificate,
  now: number,
): Promise<Certificate[]> {
  const values: StoredValue[] = [];
  for (const input of destinations)
    values.push(...(await storedValuesOf(input, { passwords, leafIsCa: leaf.isCa, now })));
  const hasThisLeaf = (value: StoredValue) => value.leaf?.sha256 === leaf.sha256;
  // A chain that is stored by itself belongs to the leaf in another part of the set.
  if (values.some((value) => value.leaf) && !values.some(hasThisLeaf)) return [];
  return values
    .filter((value) => !value.leaf || hasThisLeaf(value))
    .flatMap(({ material }) => material.certificates)
    .filter(({ sha256 }) => sha256 !== leaf.sha256);
}
