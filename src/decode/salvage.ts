import { Refusal } from "../model/errors.ts";
import type { Material, SourceFile } from "../model/material.ts";
import { decodeWithReport } from "./decode.ts";

export interface Salvage {
  /** Undefined if even the whole blocks cannot be read together. */
  material: Material | undefined;
  otherLabels: string[];
}

const WHOLE_BLOCK = /-----BEGIN [A-Z0-9 ]+-----[^-]*(?:-[^-]+)*-----END [A-Z0-9 ]+-----/g;

/** What the whole PEM blocks of damaged files contain. It serves to protect a stored value, and is never published. */
export async function salvage(files: SourceFile[]): Promise<Salvage> {
  const whole: SourceFile[] = [];
  for (const { name, bytes } of files) {
    for (const block of bytes.toString("latin1").match(WHOLE_BLOCK) ?? []) {
      const file = { name, bytes: Buffer.from(block, "latin1") };
      const { outcome } = await decodeWithReport([file]);
      if (!(outcome instanceof Refusal)) whole.push(file);
    }
  }
  const { outcome, otherLabels } = await decodeWithReport(whole);
  return { material: outcome instanceof Refusal ? undefined : outcome, otherLabels };
}

/** Whether there is at least the end of a private key's marker, which a damaged or locked key still has. */
export const hasKeyMarker = (bytes: Buffer): boolean => bytes.includes("PRIVATE KEY-");
