// Reads the API server's replies, and explains its errors.
import type { IncomingMessage } from "node:http";
import { Refusal } from "../../model/errors.ts";
import { MIB } from "../../model/limits.ts";
import { listed, printable } from "../../model/text.ts";
import type { Operation } from "../transport/calls.ts";
import { denied, Failure, httpFailure, throttled } from "../transport/failure.ts";

const MAX_REPLY_MIB = 64;

/** It decodes as the bytes come. Kept until a page of megabytes is whole, they would stay until a full collection. */
export async function textOf(response: IncomingMessage): Promise<string> {
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) {
    text += chunk;
    if (text.length > MAX_REPLY_MIB * MIB) {
      throw new Failure("rejected", `the API server's reply is over ${MAX_REPLY_MIB} MiB; narrow it with a selector`);
    }
  }
  return text;
}

/** Unlike `readline`, this fails when the connection breaks, and never gives half a line. */
export async function* linesOf(response: IncomingMessage): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    yield* lines.filter(Boolean);
  }
}

/** How the API server describes an error, in a reply or within a watch. */
export interface Status {
  code: number;
  message?: string;
  reason?: string;
  details?: { causes?: { field?: string; reason?: string }[]; retryAfterSeconds?: number };
  /** The reply's Retry-After header. A 429 from priority and fairness has only that, and a body of plain text. */
  retryAfter?: string;
}

/** A policy or a webhook chooses its own status. Its reason may quote the object, so only its name is passed on. */
const ADMISSION = /(ValidatingAdmissionPolicy|admission webhook|failed calling webhook) ['"]([\w.-]{1,253})['"]/;

export function failureOf(status: Status, { name: action, permission }: Operation, namespace?: string): Error {
  const { code, message = "", reason, details } = status;
  const [, admission, admissionName] = ADMISSION.exec(message) ?? [];
  if (admission === "failed calling webhook") {
    return new Failure("rejected", `${action} needs the admission webhook ${admissionName}, which failed; fix that`);
  }
  if (admission) {
    const fix = "see what it asks for with `kubectl apply --dry-run=server`, or get an exemption";
    return new Failure("rejected", `${action} was denied by the ${admission} ${admissionName}, not by RBAC; ${fix}`);
  }
  switch (code) {
    case 401:
      return new Failure("rejected", "the cluster did not accept the credentials; renew the token or kubeconfig");
    case 403:
      if (details?.causes?.some((cause) => cause.reason === "NamespaceTerminating")) {
        return new Failure("rejected", `namespace ${namespace} is terminating; wait until it is gone`);
      }
      if (/exceeded quota|admission/.test(message)) {
        const fix = `check the quotas and admission policies of namespace ${namespace}`;
        return new Failure("rejected", `${action} was forbidden, though not by RBAC; ${fix}`);
      }
      return denied(action, permission);
    case 404: {
      const fix = namespace ? `check that namespace ${namespace} exists` : "check the cluster's address";
      return new Failure("missing", `${action} found nothing there; ${fix}`);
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
      return throttled(action, status.retryAfter ?? String(details?.retryAfterSeconds));
    default:
      return httpFailure(action, code, reason);
  }
}
