// Every format. The config's schema and the command line's choices are made from this table.
import type { Canonical } from "../canon/canonical.ts";
import type { Kind } from "../model/kinds.ts";
import { der, jks, pfx, pkcs7, truststore } from "./binary.ts";
import type { FormatDefinition, FormatName, Packing, Parts, RenderOptions, StoredMaterial } from "./format.ts";
import * as pem from "./pem.ts";

const TABLE: Record<FormatName, FormatDefinition> = {
  json: pem.json,
  certificate: pem.certificate,
  chain: pem.chain,
  fullchain: pem.fullchain,
  private_key: pem.privateKey,
  combined: pem.combined,
  pfx,
  jks,
  der,
  pkcs7,
  root: pem.root,
  bundle: pem.bundle,
  truststore,
  csr: pem.csr,
};

export const FORMAT_NAMES = Object.keys(TABLE) as FormatName[];

/** What a destination gets when it names no format. */
export const STORED_BY_DEFAULT: Record<Kind, FormatName> = { certificate: "json", bundle: "bundle", csr: "csr" };

/** What `normalize` prints when it is given no format. None of them shows a key. */
export const PRINTED_BY_DEFAULT: Record<Kind, FormatName> = { certificate: "fullchain", bundle: "bundle", csr: "csr" };

/** What `normalize` writes to a folder, and takes for canonical, when it is given no format. */
export const SAVED_BY_DEFAULT: Record<Kind, FormatName[]> = {
  certificate: ["json", "certificate", "chain", "fullchain", "private_key", "combined", "pfx"],
  bundle: ["bundle"],
  csr: ["csr"],
};

/** A format, as one kind of sync uses it. */
export interface Format extends Packing {
  name: FormatName;
  fileName: string;
  /** All false for a bundle or a request. */
  parts: Parts;
  needsKey: boolean;
  render(wanted: Canonical, options: RenderOptions): Buffer;
  fits(stored: StoredMaterial): boolean;
}

export const formatNamesOf = (kind: Kind): FormatName[] => FORMAT_NAMES.filter((name) => TABLE[name][kind]);

export const formatsTaking = (option: Packing["options"][number]): FormatName[] =>
  FORMAT_NAMES.filter((name) => TABLE[name].options.includes(option));

/** Undefined when the format does not serve this kind. */
export function findFormat(name: FormatName, kind: Kind): Format | undefined {
  const { certificate, bundle, csr, ...packing } = TABLE[name];
  const rendering = { certificate, bundle, csr }[kind];
  if (!rendering) return undefined;
  const ofSet = kind === "certificate" ? certificate : undefined;
  const parts = ofSet?.parts ?? { leaf: false, chain: false, key: false };
  return {
    ...packing,
    name,
    parts,
    // Only a key's entry is named by the user.
    options: packing.options.filter((option) => option !== "alias" || parts.key),
    needsKey: parts.key && !ofSet?.worksWithoutKey,
    fits: rendering.fits,
    render(wanted, options) {
      if (wanted.kind === "certificate" && certificate) return certificate.render(wanted, options);
      if (wanted.kind === "bundle" && bundle) return bundle.render(wanted, options);
      if (wanted.kind === "csr" && csr) return csr.render(wanted, options);
      throw new RangeError(`format ${name} does not serve kind ${wanted.kind}`);
    },
  };
}
