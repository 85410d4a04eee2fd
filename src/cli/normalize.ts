import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Canonical, type CanonOptions, canonicalize } from "../canon/canonical.ts";
import { listFixes } from "../canon/fixes.ts";
import type { KeyType } from "../canon/leaf.ts";
import { decode } from "../decode/decode.ts";
import type { FormatName, RenderOptions } from "../formats/format.ts";
import { render } from "../formats/render.ts";
import { FORMAT_NAMES, type Format, findFormat, formatNamesOf, PRINTED_BY_DEFAULT } from "../formats/table.ts";
import { describeFileError, Refusal, UsageError } from "../model/errors.ts";
import { KINDS, type Kind } from "../model/kinds.ts";
import type { SourceFile } from "../model/material.ts";
import { printable } from "../model/text.ts";
import type { Io } from "../system/io.ts";
import { readPaths, readVariable } from "./paths.ts";

interface Options extends Omit<RenderOptions, "password" | "keyPassword"> {
  kind?: Kind;
  format?: FormatName;
  passwordEnv: string[];
  pfxPasswordEnv?: string;
  select?: string;
  keyType?: KeyType;
  out?: string;
  check?: boolean;
}

interface Job {
  formats: Format[];
  passwords: string[];
  canon: CanonOptions;
  rendering: RenderOptions;
}

export async function normalize(paths: string[], options: Options, io: Io): Promise<number> {
  const { format } = options;
  const kind = options.kind ?? KINDS.find((kind) => format && findFormat(format, kind)) ?? "certificate";
  if (format && !findFormat(format, kind)) {
    throw new UsageError(`kind ${kind} has no format ${format}. Choose from: ${formatNamesOf(kind).join(", ")}.`);
  }
  const job: Job = {
    formats: (format ? [format] : FORMAT_NAMES).flatMap((name) => findFormat(name, kind) ?? []),
    passwords: options.passwordEnv.map(readVariable),
    canon: { kind, select: options.select, keyType: options.keyType, now: Date.now() },
    rendering: { ...options, password: options.pfxPasswordEnv && readVariable(options.pfxPasswordEnv) },
  };
  const files = await readPaths(paths, io);
  if (options.check) return check(files, job, io);

  const material = await decode(files, job);
  const canonical = canonicalize(material, job.canon);
  report(listFixes(material, canonical, options.includeRoot), io);
  if (canonical.kind === "certificate" && canonical.hasMixedKeyTypes) {
    const message = `there are RSA and EC certificates, and the newest has ${canonical.leaf.keyAlgorithm}. Choose with --key-type.`;
    report([{ code: "mixed_key_types", message }], io);
  }
  if (options.out) writeParts(options.out, canonical, job);
  else io.stdout.write(render(canonical, format ?? PRINTED_BY_DEFAULT[kind], job.rendering));
  return 0;
}

function report(findings: { code: string; message: string }[], { stderr }: Io): void {
  for (const { code, message } of findings) stderr.write(`${printable(`${code}: ${message}`)}\n`);
}

/** Each wanted format that the material allows. A single format that it does not allow is refused. */
function renderParts(canonical: Canonical, { formats, rendering }: Job): [Format, Buffer][] {
  const isKeyless = canonical.kind === "certificate" && !canonical.key && formats.length > 1;
  return formats
    .filter((format) => !isKeyless || !format.needsKey)
    .map((format) => [format, format.render(canonical, rendering)]);
}

function writeParts(folder: string, canonical: Canonical, job: Job): void {
  const parts = renderParts(canonical, job);
  try {
    mkdirSync(folder, { recursive: true });
    for (const [format, bytes] of parts) {
      writeFileSync(join(folder, format.fileName), bytes, { mode: 0o600 });
    }
  } catch (error) {
    throw new Refusal("unstorable", `cannot write to ${folder}: ${describeFileError(error)}.`);
  }
}

/** A file is canonical if it is a format of its own material or, like a lone key or chain, of all the files pooled. */
async function check(files: SourceFile[], job: Job, io: Io): Promise<number> {
  const formsOf = async (files: SourceFile[]) => {
    const material = await decode(files, job);
    try {
      const canonical = canonicalize(material, job.canon);
      const forms = renderParts(canonical, job).map(([, bytes]) => bytes);
      return { material, forms, findings: listFixes(material, canonical, job.rendering.includeRoot) };
    } catch (error) {
      if (error instanceof Refusal) return { material, forms: [], findings: material.findings, refusal: error };
      throw error;
    }
  };
  const pooled = await formsOf(files);
  const withMaterial = files.filter(({ name }) => !pooled.material.skipped.includes(name));
  if (!withMaterial.length) throw pooled.refusal;
  let status = 0;
  for (const file of withMaterial) {
    const alone = await formsOf([file]);
    const matches = (form: Buffer) => form.equals(file.bytes) || form.toString("base64") === file.bytes.toString();
    if ([...alone.forms, ...pooled.forms].some(matches)) continue;
    const refusal = alone.refusal && pooled.refusal;
    report([...alone.findings, refusal ?? { code: "not_canonical", message: file.name }], io);
    status = 1;
  }
  return status;
}
