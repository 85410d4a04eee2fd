import type { Canonical } from "../canon/canonical.ts";
import type { FormatName, RenderOptions } from "./format.ts";
import { findFormat } from "./table.ts";

/** Canonical form version 1, by the format's name. A binary format comes as base64 unless `binary` is set. */
export function render(
  canonical: Canonical,
  name: FormatName,
  options: RenderOptions & { binary?: boolean } = {},
): Buffer {
  const format = findFormat(name, canonical.kind);
  if (!format) throw new RangeError(`format ${name} does not serve kind ${canonical.kind}`);
  const bytes = format.render(canonical, options);
  return format.isBinary && !options.binary ? Buffer.from(bytes.toString("base64")) : bytes;
}
