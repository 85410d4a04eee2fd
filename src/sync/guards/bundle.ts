import { distinct } from "../../canon/certificates.ts";
import { counted, listed } from "../../model/text.ts";
import type { Guard, Violation } from "./guard.ts";

/** A bundle that suddenly lacks valid CAs is more likely half delivered than meant. */
export const keepsBundle: Guard = {
  scope: "sync",
  check({ sync, canonical, material, now }, { secret, stored }) {
    if (canonical.kind !== "bundle") return [];
    const kept = new Set(canonical.certificates.map(({ sha256 }) => sha256));
    return stored.flatMap((value): Violation[] => {
      const valid = distinct(value.material.certificates).filter(({ notAfter }) => notAfter >= now);
      const lost = valid.filter(({ sha256 }) => !kept.has(sha256)).map(({ subject }) => subject);
      const loss = `${secret} would lose ${counted(lost.length, "valid certificate")} (${listed(lost)})`;
      if (lost.length > sync.maxRemoved) {
        const message = `${loss}, and \`maxRemoved\` is ${sync.maxRemoved}. Check that the source is complete.`;
        return [{ code: "would_shrink", message }];
      }
      if (lost.length && material.skipped.length) {
        const message = `${loss} while ${listed(material.skipped)} holds no material. Restore, remove or \`exclude\` that file.`;
        return [{ code: "would_shrink", message }];
      }
      return [];
    });
  },
};
