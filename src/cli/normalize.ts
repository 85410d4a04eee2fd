import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Canonical, type CanonOptions, canonicalize } from "../canon/canonical.ts";
import { listFixes } from "../canon/fixes.ts";
import { decode } from "../decode/decode.ts";
import { type RenderOptions, render } from "../formats/render.ts";
import { describeFileError, Refusal, UsageError } from "../model/errors.ts";
import type { Finding } from "../model/findings.ts";
import { FORMATS_OF_KIND, type Format, KINDS, type Kind } from "../model/formats.ts";
import type { SourceFile } from "../model/material.ts";
import { printable } from "../model/text.ts";
import { readPaths, readVariable } from "./paths.ts";

interface Options extends Omit<RenderOptions, "password" | "binary"> {
  kind?: Kind;
  format?: Format;
  passwordEnv: string[];
  pfxPasswordEnv?: string;
  select?: string;
  out?: string;
  check?: boolean;
}

interface Job {
  formats: readonly Format[];
  passwords: string[];
  canon: CanonOptions;
  rendering: RenderOptions;
}

const FILE_NAMES: Partial<Record<Format, string>> = { json: "certificate.json", pfx: "certificate.pfx" };

export async function normalize(paths: string[], options: Options): Promise<number> {
  const formatsOf = (kind: Kind): readonly Format[] => FORMATS_OF_KIND[kind];
  const { format, kind = KINDS.find((kind) => format && formatsOf(kind).includes(format)) ?? "certificate" } = options;
  if (format && !formatsOf(kind).includes(format)) {
    throw new UsageError(`kind ${kind} has no format ${format}. Choose from: ${formatsOf(kind).join(", ")}.`);
  }
  const job: Job = {
    formats: format ? [format] : formatsOf(kind),
    passwords: options.passwordEnv.map(readVariable),
    canon: { kind, select: options.select, now: Date.now() },
    rendering: { ...options, password: options.pfxPasswordEnv && readVariable(options.pfxPasswordEnv) },
  };
  const files = await readPaths(paths);
  if (options.check) return check(files, job);

  const material = await decode(files, job);
  const canonical = canonicalize(material, job.canon);
  report(listFixes(material, canonical, options.includeRoot));
  const printed = format ?? (kind === "certificate" ? "fullchain" : kind);
  if (options.out) writeParts(options.out, canonical, job);
  else process.stdout.write(render(canonical, printed, job.rendering));
  return 0;
}

function report(findings: Finding[]): void {
  for (const { code, message } of findings) console.error(printable(`${code}: ${message}`));
}

/** Each wanted format that the material allows. A single format that it does not allow is refused. */
function renderParts(canonical: Canonical, { formats, rendering }: Job): [Format, Buffer][] {
  const isKeyless = canonical.kind === "certificate" && !canonical.key && formats.length > 1;
  return formats
    .filter((format) => !isKeyless || !["private_key", "combined", "pfx"].includes(format))
    .map((format) => [format, render(canonical, format, { ...rendering, binary: true })]);
}

function writeParts(folder: string, canonical: Canonical, job: Job): void {
  const parts = renderParts(canonical, job);
  try {
    mkdirSync(folder, { recursive: true });
    for (const [format, bytes] of parts) {
      writeFileSync(join(folder, FILE_NAMES[format] ?? `${format}.pem`), bytes, { mode: 0o600 });
    }
  } catch (error) {
    throw new Refusal("unstorable", `cannot write to ${folder}: ${describeFileError(error)}.`);
  }
}

/** A file is canonical if it is a format of its own material or, like a lone key or chain, of all the files pooled. */
async function check(files: SourceFile[], job: Job): Promise<number> {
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
    report(alone.findings);
    console.error(printable(refusal ? `${refusal.code}: ${refusal.message}` : `not_canonical: ${file.name}`));
    status = 1;
  }
  return status;
}
