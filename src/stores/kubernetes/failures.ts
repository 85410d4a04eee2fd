import { Refusal } from "../../model/errors.ts";
import { listed, printable } from "../../model/text.ts";
import type { Operation } from "../transport/calls.ts";
import { denied, Failure, httpFailure, throttled } from "../transport/failure.ts";

/** How the API server describes an error, in a reply or within a watch. */
export interface Status {
  code: number;
  message?: string;
  reason?: string;
  details?: { causes?: { field?: string; reason?: string }[]; retryAfterSeconds?: number };
}

export function failureOf(status: Status, { name: action, permission }: Operation, namespace?: string): Error {
  const { code, message = "", reason, details } = status;
  switch (code) {
    case 401:
      return new Failure("rejected", "the cluster did not accept the credentials; renew the token or kubeconfig");
    case 403:
      if (details?.causes?.some((cause) => cause.reason === "NamespaceTerminating")) {
        return new Failure("rejected", `namespace ${namespace} is terminating; wait until it is gone`);
      }
      if (/exceeded quota|admission|ValidatingAdmissionPolicy/.test(message)) {
        const cure = `check the quotas and admission policies of namespace ${namespace}`;
        return new Failure("rejected", `${action} was forbidden, though not by RBAC; ${cure}`);
      }
      return denied(action, permission);
    case 404: {
      const cure = namespace ? `check that namespace ${namespace} exists` : "check the cluster's address";
      return new Failure("missing", `${action} found nothing there; ${cure}`);
    }
    case 409:
    case 410:
      return new Failure("conflict", `${action} was overtaken by another change`);
    case 413:
    case 422: {
      const fields = listed(details?.causes?.map(({ field }) => printable(field ?? "")) ?? ["its size"]);
      return new Refusal("unstorable", `Kubernetes does not accept ${fields}; check the keys, the size and the type`);
    }
    case 429:
      return throttled(action, String(details?.retryAfterSeconds));
    default:
      return httpFailure(action, code, reason);
  }
}
