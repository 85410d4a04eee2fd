import { setTimeout as realSleep } from "node:timers/promises";
import { CertificateManagerClient, protos } from "@google-cloud/certificate-manager";
import { grpc } from "google-gax";
import { backoffMs } from "../../model/backoff.ts";
import { StoreError } from "../../model/errors.ts";
import { permissionFor } from "../../permissions/table.ts";
import { explainGoogle, googleCaller } from "../gcp/access.ts";
import type { Sleep } from "../store.ts";
import { checkedName } from "../traits.ts";
import type { Operation } from "../transport/calls.ts";
import { Failure } from "../transport/failure.ts";
import { type GcpCertificatesOptions, gcpCertificates } from "./definition.ts";

export type Certificate = protos.google.cloud.certificatemanager.v1.ICertificate;
type LongOperation = protos.google.longrunning.IOperation;

/** All calls share 300 a minute. They are booked by the sixth of it, so that a write waits little after its look. */
const QUOTA = { calls: 50, seconds: 10.2 };

const operation = (
  name: string,
  key: Parameters<typeof permissionFor<"gcp-certificates">>[1],
  writes = false,
): Operation => ({
  name,
  permission: permissionFor("gcp-certificates", key),
  quota: QUOTA,
  writes,
});

const GET = operation("GetCertificate", "certs.get");
const LIST = operation("ListCertificates", "certs.list");
const CREATE = operation("CreateCertificate", "certs.create", true);
const UPDATE = operation("UpdateCertificate", "certs.update", true);
const GET_OPERATION = operation("GetOperation", "operations.get");

const POLLING = { firstMs: 500, longestMs: 5000 };
/** An operation gets this many times the deadline of one call. */
const OPERATION_TIMEOUTS = 4;

/** The Certificate Manager calls that we make. A change gives the certificate once its operation has ended. */
export function certificateManager(options: GcpCertificatesOptions, sleep: Sleep = realSleep) {
  const { project, location, endpoint, timeoutSeconds } = options;
  const parent = `projects/${project}/locations/${location}`;
  const idOf = (name: string) => `${parent}/certificates/${checkedName(gcpCertificates, name)}`;
  const { call, close } = googleCaller({
    project,
    service: "certificatemanager",
    address: endpoint,
    timeoutSeconds,
    sleep,
    explain,
    newClient: (settings) => new CertificateManagerClient(settings),
  });

  /** The SDK's own polling has no deadline, and would not keep to the quota. */
  async function resultOf(change: Operation, started: LongOperation): Promise<Certificate> {
    const request = new protos.google.longrunning.GetOperationRequest({ name: started.name });
    const seconds = timeoutSeconds * OPERATION_TIMEOUTS;
    let latest = started;
    let leftMs = seconds * 1000;
    for (let poll = 0; !latest.done; poll++) {
      const pause = backoffMs(POLLING, poll);
      if (leftMs <= 0) {
        const fix = "the next pass looks again; if this stays, raise timeoutSeconds";
        throw new StoreError(`${change.name} was accepted, but has not ended within ${seconds} s; ${fix}`);
      }
      await sleep(Math.min(pause, leftMs));
      leftMs -= pause;
      latest = await call(GET_OPERATION, (client, settings) => client.getOperation(request, settings));
    }
    if (latest.error?.code) throw explain(latest.error, change);
    const { Certificate } = protos.google.cloud.certificatemanager.v1;
    return Certificate.decode(Buffer.from(latest.response?.value ?? ""));
  }

  return {
    idOf,
    get: (name: string) => call(GET, (client, settings) => client.getCertificate({ name: idOf(name) }, settings)),

    async list(): Promise<Certificate[]> {
      const certificates: Certificate[] = [];
      let pageToken: string | undefined;
      do {
        const page = await call(LIST, async (client, settings) => {
          const [, , reply] = await client.listCertificates({ parent, pageSize: 1000, pageToken }, settings);
          return [reply];
        });
        certificates.push(...(page.certificates ?? []));
        pageToken = page.nextPageToken || undefined;
      } while (pageToken);
      return certificates;
    },

    async create(name: string, certificate: Certificate): Promise<Certificate> {
      const request = { parent, certificateId: checkedName(gcpCertificates, name), certificate };
      const started = await call(CREATE, (client, settings) => client.createCertificate(request, settings));
      return resultOf(CREATE, started.latestResponse);
    },

    /** Changes one field, and leaves the others as they are. */
    async update(name: string, field: "self_managed" | "labels", changes: Certificate): Promise<Certificate> {
      const request = { certificate: { ...changes, name: idOf(name) }, updateMask: { paths: [field] } };
      const started = await call(UPDATE, (client, settings) => client.updateCertificate(request, settings));
      return resultOf(UPDATE, started.latestResponse);
    },

    close,
  };
}

function explain(error: unknown, operation: Operation): Failure {
  const { code } = error as { code?: unknown };
  const { NOT_FOUND, INVALID_ARGUMENT, FAILED_PRECONDITION } = grpc.status;
  if (code === NOT_FOUND) {
    return new Failure("missing", `${operation.name} found nothing there; check the project and the location`);
  }
  if (operation.writes && (code === INVALID_ARGUMENT || code === FAILED_PRECONDITION)) {
    const fix = "check that its load balancers take this type of key, and the store's `create` options";
    return new Failure("rejected", `Certificate Manager refused the certificate (${grpc.status[code]}); ${fix}`);
  }
  return explainGoogle(error, operation);
}
