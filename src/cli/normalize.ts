import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Canonical, canonicalize } from "../canon/canonical.ts";
import { listFixes } from "../canon/fixes.ts";
import { pickLeaf } from "../canon/leaf.ts";
import { findRevoked, revokedRefusal } from "../canon/revocation.ts";
import { whyRejected } from "../consumers/check.ts";
import { decode } from "../decode/decode.ts";
import { render } from "../formats/render.ts";
import type { Format } from "../formats/table.ts";
import { describeFileError, Refusal } from "../model/errors.ts";
import type { Material, SourceFile } from "../model/material.ts";
import { printable } from "../model/text.ts";
import { IssuerDownloads } from "../sync/issuers/downloads.ts";
import { findMissingIssuers } from "../sync/issuers/missing-issuers.ts";
import { systemClock as clock } from "../system/clock.ts";
import type { Io } from "../system/io.ts";
import { type Job, type Options, planJob } from "./normalize-job.ts";
import { readPaths } from "./paths.ts";

export async function normalize(paths: string[], options: Options, io: Io): Promise<number> {
  const job = planJob(options);
  const files = await readPaths(paths, io);
  if (options.check) return check(files, job, io);

  const material = await withFetchedIssuers(await decode(files, job), job, io);
  const canonical = canonicalize(material, job.canon);
  if (canonical.kind === "certificate" && material.crls) {
    const path = [canonical.leaf, ...canonical.chain()];
    const revocation = findRevoked(path, material.certificates, material.crls, job.canon.now);
    if (revocation) throw revokedRefusal(revocation);
  }
  report(listFixes(material, canonical, job.rendering.includeRoot), io);
  if (canonical.kind === "certificate" && canonical.hasMixedKeyTypes) {
    const message = `there are RSA and EC certificates, and the newest has ${canonical.leaf.keyAlgorithm}. Choose with --key-type.`;
    report([{ code: "mixed_key_types", message }], io);
  }
  if (reportRejections(material, canonical, job, io)) return 1;
  if (options.out) writeParts(options.out, canonical, job);
  else io.stdout.write(render(canonical, job.printed, job.rendering));
  return 0;
}

async function withFetchedIssuers(material: Material, job: Job, io: Io): Promise<Material> {
  const { certificates } = material;
  if (!job.fetchIssuers || !certificates.length) return material;
  const { leaf } = pickLeaf(material, job.canon);
  const downloads = new IssuerDownloads(clock);
  const fetched = await findMissingIssuers({ leaf, certificates, hosts: job.fetchIssuers, downloads, clock });
  report(
    fetched.map(({ subject, place }) => ({ code: "issuer_fetched", message: `"${subject}" was ${place}` })),
    io,
  );
  return { ...material, certificates: [...certificates, ...fetched] };
}

/** Whether a consumer would reject the material. */
function reportRejections(material: Material, canonical: Canonical, job: Job, io: Io): boolean {
  const { consumers, rendering: options } = job;
  const formats = possibleFormats(canonical, job);
  const encryptsKey = Boolean(options.keyPassword);
  const messages = whyRejected(consumers, { canonical, material, formats, options, encryptsKey });
  report(
    messages.map((message) => ({ code: "consumer_would_reject", message })),
    io,
  );
  return messages.length > 0;
}

function report(findings: { code: string; message: string }[], { stderr }: Io): void {
  for (const { code, message } of findings) stderr.write(`${printable(`${code}: ${message}`)}\n`);
}

/** Each wanted format that the material allows. A single format that it does not allow is refused. */
function possibleFormats(canonical: Canonical, { formats }: Job): Format[] {
  const isKeyless = canonical.kind === "certificate" && !canonical.key && formats.length > 1;
  return formats.filter((format) => !isKeyless || !format.needsKey);
}

const renderParts = (canonical: Canonical, job: Job): [Format, Buffer][] =>
  possibleFormats(canonical, job).map((format) => [format, format.render(canonical, job.rendering)]);

function writeParts(folder: string, canonical: Canonical, job: Job): void {
  const parts = renderParts(canonical, job);
  try {
    mkdirSync(folder, { recursive: true });
    for (const [format, bytes] of parts) {
      // A file that is there already would keep its mode, and may be readable by all.
      const path = join(folder, format.fileName);
      rmSync(path, { force: true });
      writeFileSync(path, bytes, { mode: 0o600, flag: "wx" });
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
      return { material, canonical, forms, findings: listFixes(material, canonical, job.rendering.includeRoot) };
    } catch (error) {
      if (error instanceof Refusal) return { material, forms: [], findings: material.findings, refusal: error };
      throw error;
    }
  };
  const pooled = await formsOf(files);
  const withMaterial = files.filter(({ name }) => !pooled.material.skipped.includes(name));
  if (!withMaterial.length) throw pooled.refusal;
  let status = 0;
  if (job.consumers.length > 0) {
    if (!pooled.canonical) throw pooled.refusal;
    if (reportRejections(pooled.material, pooled.canonical, job, io)) status = 1;
  }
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
