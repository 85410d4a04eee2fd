// Writes the JSON Schemas of the config and of the commands' output. Run it with `npm run schema` after changing either.
import { writeFileSync } from "node:fs";
import * as z from "zod";
import { configSchema } from "../src/config/schema.ts";
import { OUTPUT_SCHEMAS, toPublishedSchema } from "./output-schemas.ts";

const schema = z.toJSONSchema(configSchema, { io: "input", target: "draft-7" });
for (const path of ["config/certcanon.schema.json", "deploy/helm/certcanon/config.schema.json"]) {
  writeFileSync(path, `${JSON.stringify(schema, null, 2)}\n`);
}
for (const command of Object.keys(OUTPUT_SCHEMAS)) {
  writeFileSync(`config/schemas/${command}.json`, `${JSON.stringify(toPublishedSchema(command), null, 2)}\n`);
}
