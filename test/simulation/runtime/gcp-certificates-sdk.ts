// Stands in for @google-cloud/certificate-manager, whose messages stay the real ones.
import { createRequire } from "node:module";

export { SecretManagerServiceClient as CertificateManagerClient } from "./gcp-sdk.ts";

export const protos = createRequire(import.meta.url)("@google-cloud/certificate-manager/build/protos/protos.js");
