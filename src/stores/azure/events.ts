import { isIP } from "node:net";
import { textAt } from "../../model/json.ts";
import type { SecretEvent } from "../secret-event.ts";

const NEW_VERSION = /^Microsoft\.KeyVault\.(Secret|Certificate)NewVersionCreated$/;

/** The changes in the vault at `url`. Event Grid's own schema is an array, while CloudEvents may be one object. */
export function keyVaultEvents(json: unknown, url: string): SecretEvent[] {
  return [json].flat().flatMap((event): SecretEvent[] => {
    const type = textAt(event, "eventType") ?? textAt(event, "type") ?? "";
    const name = textAt(event, "data", "ObjectName") ?? textAt(event, "subject");
    const topic = textAt(event, "topic") ?? textAt(event, "source");
    const vault = textAt(event, "data", "VaultName") ?? topic?.split("/").at(-1);
    if (!name || !NEW_VERSION.test(type) || !isVault(url, vault)) return [];
    return [{ names: [name], version: textAt(event, "data", "Version"), exists: true }];
  });
}

function isVault(url: string, vault: string | undefined): boolean {
  const { hostname } = new URL(url);
  // An emulator's address holds no vault name.
  return hostname.split(".")[0] === vault?.toLowerCase() || hostname === "localhost" || isIP(hostname) !== 0;
}
