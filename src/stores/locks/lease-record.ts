import type { Clock } from "../../system/clock.ts";
import type { KubernetesObject, resource } from "../kubernetes/api.ts";
import { instead, isFailure } from "../transport/failure.ts";

export interface Lease extends KubernetesObject {
  apiVersion: "coordination.k8s.io/v1";
  kind: "Lease";
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export type Leases = Awaited<ReturnType<typeof resource<Lease>>>;

/** The API takes exactly six fractional digits. */
const microTime = (time: number): string => new Date(time).toISOString().replace("Z", "000Z");

/** One Lease object. Every change is a compare-and-swap on the record just read. */
export function leaseRecord(leases: Leases, name: string, identity: string, seconds: number, clock: Clock) {
  const read = () => leases.get(name).catch(instead(undefined, "missing"));
  let seen = { version: "", at: 0 };

  /** Timed on our own clock from the last change we saw, since the holder's clock may be wrong. */
  function hasExpired({ metadata: { resourceVersion = "" }, spec }: Lease): boolean {
    if (seen.version !== resourceVersion) seen = { version: resourceVersion, at: clock.monotonic() };
    return clock.monotonic() - seen.at > (spec?.leaseDurationSeconds ?? seconds) * 1000;
  }

  async function claim(lease: Lease | undefined): Promise<boolean> {
    const now = microTime(clock.now());
    const spec = { ...lease?.spec, holderIdentity: identity, leaseDurationSeconds: Math.ceil(seconds), renewTime: now };
    if (lease?.spec?.holderIdentity !== identity) {
      spec.acquireTime = now;
      spec.leaseTransitions = lease ? (spec.leaseTransitions ?? 0) + 1 : 0;
    }
    try {
      if (lease) await leases.update({ ...lease, spec });
      else await leases.create({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { name }, spec });
      return true;
    } catch (error) {
      // After a lost reply, the next try finds our name in the record.
      if (isFailure(error, "conflict", "interrupted", "timeout") || (lease && isFailure(error, "missing")))
        return false;
      throw error;
    }
  }

  return {
    async tryAcquire(): Promise<boolean> {
      const lease = await read();
      const holder = lease?.spec?.holderIdentity;
      return (!lease || !holder || holder === identity || hasExpired(lease)) && claim(lease);
    },

    async renew(): Promise<"renewed" | "unsure" | "lost"> {
      const lease = await read();
      if (lease?.spec?.holderIdentity !== identity) return "lost";
      return (await claim(lease)) ? "renewed" : "unsure";
    },

    async release(): Promise<void> {
      const lease = await read();
      if (lease?.spec?.holderIdentity !== identity) return;
      await leases.update({ ...lease, spec: { ...lease.spec, holderIdentity: "" } });
    },
  };
}
