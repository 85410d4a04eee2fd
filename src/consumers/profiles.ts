// What each consumer takes. A limit is here only if its source confirms it. docs/consumers.md is made from these rows.
import type { FormatName } from "../formats/format.ts";
import type { Kind } from "../model/kinds.ts";
import type { Rule } from "./limits.ts";
import * as rules from "./limits.ts";

export interface Defaults {
  format?: FormatName;
  includeRoot?: boolean;
}

export interface Profile {
  title: string;
  kind: Kind;
  /** What a destination gets where it sets nothing itself. */
  defaults: Defaults & { format: FormatName };
  /** The only region from whose certificate service it takes a certificate. */
  region?: string;
  /** Only the first that is broken is reported, so a count comes before whatever is slow on many certificates. */
  limits: { rule: Rule; source: string }[];
  /** The resources that hand it material, and their attributes that contain it, the leaf's first. */
  terraform?: { resources: string[]; attributes: string[] };
}

const IAM_API = "https://docs.aws.amazon.com/IAM/latest/APIReference/API_UploadServerCertificate.html";
const IAM_GUIDE = "https://docs.aws.amazon.com/IAM/latest/UserGuide/id_credentials_server-certs.html";
const ACM_API = "https://docs.aws.amazon.com/acm/latest/APIReference/API_ImportCertificate.html";
const ACM_GUIDE = "https://docs.aws.amazon.com/acm/latest/userguide/import-certificate-prerequisites.html";
const ACM_REIMPORT = "https://docs.aws.amazon.com/acm/latest/userguide/import-reimport.html";
const NLB = "https://docs.aws.amazon.com/elasticloadbalancing/latest/network/tls-listener-certificates.html";
const CLOUDFRONT =
  "https://docs.aws.amazon.com/AmazonCloudFront/latest/DeveloperGuide/cnames-and-https-requirements.html";
const COMPUTE_API = "https://cloud.google.com/compute/docs/reference/rest/v1/sslCertificates";
const GOOGLE_GUIDE = "https://cloud.google.com/load-balancing/docs/ssl-certificates";
const GATEWAY = "https://learn.microsoft.com/azure/application-gateway/ssl-overview";
const AZURE_LIMITS =
  "https://learn.microsoft.com/azure/azure-resource-manager/management/azure-subscription-service-limits";
const APP_SERVICE = "https://learn.microsoft.com/azure/app-service/configure-ssl-certificate";
const FRONT_DOOR = "https://learn.microsoft.com/azure/frontdoor/domain";
const TEMPORAL = "https://docs.temporal.io/cloud/certificates";

const NIST_CURVES = ["P-256", "P-384", "P-521"];
const ACM_KEYS = { rule: rules.keys([1024, 2048, 3072, 4096], NIST_CURVES), source: ACM_GUIDE };
const ACM_PLAIN_KEY = { rule: rules.plainKey, source: ACM_GUIDE };
const ACM_WITH_KEY = { rule: rules.withKey, source: ACM_API };
const GOOGLE_KEYS = { rule: rules.keys([2048, 3072, 4096], ["P-256", "P-384"]), source: GOOGLE_GUIDE };
const GOOGLE_PLAIN_KEY = { rule: rules.plainKey, source: `${GOOGLE_GUIDE}/self-managed-certs` };
const GOOGLE_WITH_KEY = { rule: rules.withKey, source: `${GOOGLE_GUIDE}/self-managed-certs` };
const AWS_ATTRIBUTES = ["certificate_body", "certificate_chain", "private_key"];

const ROWS = {
  "aws-iam": {
    title: "AWS IAM",
    kind: "certificate",
    defaults: { format: "json" },
    limits: [
      { rule: rules.mostLeafBytes(16_384), source: IAM_API },
      { rule: rules.mostChainBytes(2_097_152), source: IAM_API },
      { rule: rules.chainUnlessSelfSigned, source: IAM_GUIDE },
      { rule: rules.plainKey, source: IAM_GUIDE },
      { rule: rules.withKey, source: IAM_API },
    ],
    terraform: { resources: ["aws_iam_server_certificate"], attributes: AWS_ATTRIBUTES },
  },
  "aws-acm": {
    title: "AWS Certificate Manager",
    kind: "certificate",
    defaults: { format: "json" },
    limits: [
      ACM_KEYS,
      { rule: rules.version3Leaf, source: ACM_GUIDE },
      { rule: rules.mostLeafBytes(32_768), source: ACM_API },
      { rule: rules.mostChainBytes(2_097_152), source: ACM_API },
      ACM_PLAIN_KEY,
      ACM_WITH_KEY,
      { rule: rules.sameKeyAlgorithm, source: ACM_REIMPORT },
      { rule: rules.noUsageDropped, source: ACM_REIMPORT },
    ],
    terraform: { resources: ["aws_acm_certificate"], attributes: AWS_ATTRIBUTES },
  },
  "aws-alb": {
    title: "AWS Application Load Balancer",
    kind: "certificate",
    defaults: { format: "json" },
    limits: [ACM_KEYS, ACM_PLAIN_KEY, ACM_WITH_KEY],
  },
  "aws-nlb": {
    title: "AWS Network Load Balancer",
    kind: "certificate",
    defaults: { format: "json" },
    limits: [{ rule: rules.keys([1024, 2048, 3072], NIST_CURVES), source: NLB }, ACM_PLAIN_KEY, ACM_WITH_KEY],
  },
  cloudfront: {
    title: "Amazon CloudFront",
    kind: "certificate",
    defaults: { format: "json", includeRoot: false },
    region: "us-east-1",
    limits: [
      { rule: rules.keys([1024, 2048, 3072, 4096], ["P-256", "P-384"]), source: CLOUDFRONT },
      { rule: rules.notSelfSigned, source: CLOUDFRONT },
      { rule: rules.chainUnlessSelfSigned, source: CLOUDFRONT },
      { rule: rules.noRoot, source: CLOUDFRONT },
      { rule: rules.plainKey, source: CLOUDFRONT },
      ACM_WITH_KEY,
    ],
  },
  "google-compute": {
    title: "Google Compute Engine",
    kind: "certificate",
    defaults: { format: "json" },
    limits: [
      GOOGLE_KEYS,
      { rule: rules.mostCertificates(5, rules.SHORTER_CHAIN), source: COMPUTE_API },
      { rule: rules.chainUnlessSelfSigned, source: COMPUTE_API },
      GOOGLE_PLAIN_KEY,
      GOOGLE_WITH_KEY,
    ],
    terraform: {
      resources: ["google_compute_ssl_certificate", "google_compute_region_ssl_certificate"],
      attributes: ["certificate", "private_key"],
    },
  },
  "google-certificate-manager": {
    title: "Google Certificate Manager",
    kind: "certificate",
    defaults: { format: "json" },
    limits: [GOOGLE_KEYS, GOOGLE_PLAIN_KEY, GOOGLE_WITH_KEY],
    terraform: {
      resources: ["google_certificate_manager_certificate"],
      attributes: ["self_managed.pem_certificate", "self_managed.pem_private_key"],
    },
  },
  "azure-application-gateway": {
    title: "Azure Application Gateway",
    kind: "certificate",
    defaults: { format: "pfx", includeRoot: true },
    limits: [
      { rule: rules.mostPfxBytes(16_384), source: AZURE_LIMITS },
      { rule: rules.chainUnlessSelfSigned, source: GATEWAY },
    ],
    terraform: { resources: ["azurerm_application_gateway"], attributes: ["ssl_certificate.data"] },
  },
  "azure-app-service": {
    title: "Azure App Service",
    kind: "certificate",
    defaults: { format: "pfx", includeRoot: true },
    limits: [
      { rule: rules.longRsaOrEcKey(2048), source: APP_SERVICE },
      { rule: rules.serverUsage, source: APP_SERVICE },
      { rule: rules.chainUnlessSelfSigned, source: APP_SERVICE },
      { rule: rules.tripleDesPfx, source: APP_SERVICE },
    ],
    terraform: { resources: ["azurerm_app_service_certificate"], attributes: ["pfx_blob"] },
  },
  "azure-front-door": {
    title: "Azure Front Door",
    kind: "certificate",
    defaults: { format: "pfx" },
    limits: [
      { rule: rules.rsaKey, source: FRONT_DOOR },
      { rule: rules.notSelfSigned, source: FRONT_DOOR },
      { rule: rules.chainUnlessSelfSigned, source: FRONT_DOOR },
    ],
  },
  temporal: {
    title: "Temporal Cloud",
    kind: "bundle",
    defaults: { format: "bundle" },
    limits: [
      { rule: rules.mostCertificates(16, rules.FEWER_CAS), source: TEMPORAL },
      { rule: rules.mostBundleBytes(32_768), source: TEMPORAL },
      { rule: rules.onlyCas, source: TEMPORAL },
      { rule: rules.strongSignatures, source: TEMPORAL },
      { rule: rules.issuersIncluded, source: TEMPORAL },
      { rule: rules.distinctSubjectsOnPath, source: TEMPORAL },
    ],
    terraform: { resources: ["temporalcloud_namespace"], attributes: ["accepted_client_ca"] },
  },
} satisfies Record<string, Profile>;

export type ConsumerName = keyof typeof ROWS;

export const PROFILES: Record<ConsumerName, Profile> = ROWS;
export const CONSUMER_NAMES = Object.keys(ROWS) as ConsumerName[];

export const rulesOf = (consumer: ConsumerName): Rule[] => PROFILES[consumer].limits.map(({ rule }) => rule);
