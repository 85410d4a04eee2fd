// A hold is the file ROOT/.versions/NAME/.hold, with {"layout":1,"mark":"…"}. No secret's name starts with a dot.
import { StoreError } from "../../model/errors.ts";
import { makeFolder } from "./access.ts";
import type { Archive } from "./archive.ts";
import type { SecretFile } from "./secret-file.ts";

const ENTRY = ".hold";
const LAYOUT = 1;

export function readHold(archive: Archive): string | undefined {
  const bytes = archive.stat(ENTRY) && archive.read(ENTRY);
  if (!bytes) return undefined;
  const { layout, mark } = parse(bytes);
  if (layout === LAYOUT && typeof mark === "string") return mark;
  const cure = "Upgrade certcanon, or remove that file to lift the hold.";
  throw new StoreError(`${archive.path}/${ENTRY} is damaged, or a later release wrote it. ${cure}`);
}

export async function writeHold({ root, archive }: SecretFile, mark: string | undefined): Promise<void> {
  if (mark === undefined) {
    if (archive.stat(ENTRY)) await archive.remove(ENTRY);
    return;
  }
  makeFolder(root.path);
  archive.create();
  await archive.put(ENTRY, Buffer.from(`${JSON.stringify({ layout: LAYOUT, mark })}\n`));
}

function parse(bytes: Buffer): { layout?: unknown; mark?: unknown } {
  try {
    return JSON.parse(bytes.toString()) ?? {};
  } catch {
    return {};
  }
}
