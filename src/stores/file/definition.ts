import * as z from "zod";
import { LIMITS } from "../../model/limits.ts";
import { defineStore } from "../definition.ts";
import { settleSeconds, text, timeoutSeconds } from "../options.ts";
import { USUAL_TRAITS } from "../traits.ts";

export const file = defineStore({
  title: "files",
  options: z.strictObject({
    type: z.literal("file"),
    root: text.describe("The folder that contains the secrets, relative to the config file."),
    create: z.boolean().default(true),
    settleSeconds,
    followOutside: z.boolean().default(false).describe("Follow symlinks that leave the root."),
    timeoutSeconds: timeoutSeconds.describe("How long to wait for the file system to answer."),
  }),
  traits: {
    ...USUAL_TRAITS,
    storesBinary: true,
    hasFolders: true,
    isLocal: true,
    removal: "destroyed",
    sourceVersions: "none",
    maxBytes: LIMITS.fileBytes,
    name: { pattern: /^[^./][^/]*(\/[^./][^/]*)*$/, rule: "a path under the root, no part of it starting with a dot" },
  },
  pathOptions: ["root"],
  // A path, so that two stores whose roots lie one within the other are known to overlap.
  backendId: ({ root }) => root.replace(/\/$/, ""),
});

export type FileOptions = z.infer<typeof file.options>;
