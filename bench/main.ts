// `npm run bench [-- GROUP…]`: each figure beside what it is judged against, in one run. Exits 1 if a target is missed.
// A group is a file in groups/ that exports `run`.
import { readdirSync } from "node:fs";
import { cpus } from "node:os";
import { basename } from "node:path";

const groups = readdirSync(new URL("groups", import.meta.url)).map((file) => basename(file, ".ts"));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : groups;
const unknown = chosen.find((group) => !groups.includes(group));
if (unknown) {
  console.error(`There is no group "${unknown}". Choose from: ${groups.join(", ")}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}`);
for (const group of chosen) {
  const { run } = await import(`./groups/${group}.ts`);
  await run();
}
