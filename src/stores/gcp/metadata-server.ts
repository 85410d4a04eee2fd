import { setTimeout as realSleep } from "node:timers/promises";
import { googleAuthLibrary } from "google-gax";
import type { Sleep } from "../store.ts";
import { send } from "../transport/http.ts";

const { gcpMetadata } = googleAuthLibrary;

const WAIT_MS = 30_000;
const PAUSE_MS = 500;
const PROBE_DEADLINE_MS = 3000;

/** The metadata server's address, if that is where the SDK will get its credentials. */
function metadataServer(): string | undefined {
  const { env } = process;
  if (env.GOOGLE_APPLICATION_CREDENTIALS || env.METADATA_SERVER_DETECTION?.trim().toLowerCase() === "none")
    return undefined;
  const named = env.GCE_METADATA_IP || env.GCE_METADATA_HOST;
  if (named) return named.includes("://") ? named : `http://${named}`;
  return gcpMetadata.getGCPResidency() ? gcpMetadata.HOST_ADDRESS : undefined;
}

/**
 * On GKE the metadata server starts to answer a few seconds after a new pod does, and a Job would fail before then.
 * This never fails: if the server stays silent, the call that follows says so.
 */
export async function waitForMetadataServer(closed: AbortSignal, sleep: Sleep = realSleep): Promise<void> {
  const server = metadataServer();
  if (!server) return;
  const url = `${server}${gcpMetadata.BASE_PATH}/instance/service-accounts/default/token`;
  const giveUpAt = performance.now() + WAIT_MS;
  for (let tries = WAIT_MS / PAUSE_MS; tries > 0 && performance.now() < giveUpAt && !closed.aborted; tries--) {
    const settings = { headers: gcpMetadata.HEADERS, agent: false, signal: AbortSignal.timeout(PROBE_DEADLINE_MS) };
    const reply = await send(url, settings).catch(() => undefined);
    if (reply && reply.status < 500) return;
    await sleep(PAUSE_MS);
  }
}
