// What an import sends, so that the certificate's policy stays as it is.
import { createPrivateKey } from "node:crypto";
import type { CertificateContentType, CertificatePolicy } from "@azure/keyvault-certificates";
import { writePfx } from "../../formats/pkcs12-writer.ts";
import { dersIn, type PemSet } from "../certificates/content.ts";

const PEM = "application/x-pem-file";
/** The only form that Application Gateway, App Service and Front Door can use. */
const PFX = "application/x-pkcs12";

const CURVES: Record<string, { curve: string; keySize: number }> = {
  prime256v1: { curve: "P-256", keySize: 256 },
  secp256k1: { curve: "P-256K", keySize: 256 },
  secp384r1: { curve: "P-384", keySize: 384 },
  secp521r1: { curve: "P-521", keySize: 521 },
};

/** The file to import, in the form that the policy names, and the options of `importCertificate` that keep the policy. */
export function importBody(set: PemSet, policy: CertificatePolicy | undefined) {
  const contentType: CertificateContentType = policy?.contentType === PEM ? PEM : PFX;
  const file = contentType === PEM ? Buffer.from(set.privateKey + set.certificate + set.chain) : toPfx(set);
  if (!policy) return { file, options: {} };
  // The SDK reads `policy` only to choose the file's encoding. What it sends is `certificatePolicy`, which it does
  // not declare, in the shape of its generated client.
  const certificatePolicy = { ...generatedPolicy(policy, set), secretProperties: { contentType } };
  return { file, options: { policy: { contentType }, certificatePolicy } };
}

const toPfx = ({ certificate, chain, privateKey }: PemSet): Buffer =>
  writePfx({
    certificates: dersIn(certificate + chain),
    pkcs8: Buffer.concat(dersIn(privateKey)),
    password: "",
    encryption: "3des",
  });

function generatedPolicy(policy: CertificatePolicy, { privateKey }: PemSet) {
  const names = policy.subjectAlternativeNames;
  const key = keyOf(privateKey, policy);
  return {
    keyProperties: { exportable: policy.exportable, reuseKey: policy.reuseKey, ...key },
    x509CertificateProperties: {
      subject: policy.subject,
      subjectAlternativeNames: names && {
        emails: names.emails,
        dnsNames: names.dnsNames,
        upns: names.userPrincipalNames,
        uris: names.uniformResourceIdentifiers,
        ipAddresses: names.ipAddresses,
      },
      ekus: policy.enhancedKeyUsage,
      keyUsage: usagesFor(key.keyType, policy),
      validityInMonths: policy.validityInMonths,
    },
    lifetimeActions: policy.lifetimeActions?.map(({ action, lifetimePercentage, daysBeforeExpiry }) => ({
      action: { actionType: action },
      trigger: { lifetimePercentage, daysBeforeExpiry },
    })),
    issuerParameters: {
      name: policy.issuerName,
      certificateType: policy.certificateType,
      certificateTransparency: policy.certificateTransparency,
    },
    attributes: { enabled: policy.enabled },
  };
}

/**
 * Key Vault derives a key's operations from the usages, and rejects an EC key that is to encrypt. The usages of another
 * type of key say nothing about this one, so then none are sent.
 */
function usagesFor(keyType: string, { keyType: earlierType, keyUsage }: CertificatePolicy) {
  if (keyType !== earlierType) return undefined;
  return keyType.startsWith("EC") ? keyUsage?.filter((usage) => !usage.endsWith("Encipherment")) : keyUsage;
}

/** A policy must describe the key that comes with it, which a renewal may have changed. It stays in an HSM if it was. */
function keyOf(privateKey: string, { keyType }: CertificatePolicy) {
  const { modulusLength, namedCurve = "" } = createPrivateKey(privateKey).asymmetricKeyDetails ?? {};
  const protection = keyType?.endsWith("-HSM") ? "-HSM" : "";
  if (modulusLength) return { keyType: `RSA${protection}`, keySize: modulusLength };
  return { keyType: `EC${protection}`, ...CURVES[namedCurve] };
}
