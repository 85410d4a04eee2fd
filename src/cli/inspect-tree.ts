import { counted, DAY, listed, printable } from "../model/text.ts";
import type { Report, ReportedCertificate } from "./inspect-report.ts";

/** Past this depth the tree stops moving right, or a chain of thousands would print gigabytes of margin. */
const WIDEST_MARGIN = 48;
const MOST_NAMES = 10;

/** A report as text for people: issuers above what they issued. */
export function drawReport(report: Report, now: number): string {
  const { findings } = report;
  const used = new Set([...report.certificates, ...report.requests].map(({ spkiSha256 }) => spkiSha256));
  const keys = new Map(report.keys.map((key) => [key.spkiSha256, key]));
  const keyLines = (spkiSha256: string) => {
    const key = keys.get(spkiSha256);
    return key ? [`private key in ${key.place}${key.publishable ? "" : " (cannot be published)"}`] : [];
  };

  const sections = [
    drawTree(report.certificates, (certificate) => [...details(certificate, now), ...keyLines(certificate.spkiSha256)]),
    ...report.requests.map(({ subject, keyAlgorithm, signatureValid, spkiSha256, place }) => [
      `Request ${subject}`,
      ...[
        `${keyAlgorithm}, signature ${signatureValid ? "valid" : "NOT valid"}`,
        `in ${place}`,
        keyHash(spkiSha256),
        ...keyLines(spkiSha256),
      ].map((line) => `  ${line}`),
    ]),
    report.keys
      .filter(({ spkiSha256 }) => !used.has(spkiSha256))
      .flatMap(({ keyAlgorithm, spkiSha256 }) => [
        `${keyAlgorithm} ${keyLines(spkiSha256)} belongs to no certificate here`,
        `  ${keyHash(spkiSha256)}`,
      ]),
    findings.length > 0 ? ["Findings", ...findings.map(({ code, message }) => `  ${code}: ${message}`)] : [],
    [verdict(report), ...report.consumers.map(consumerVerdict)],
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => `${lines.map(printable).join("\n")}\n`)
    .join("\n");
}

function verdict({ kind, certificates, keys, findings, refused }: Report): string {
  if (refused) return `As kind ${kind} this would be refused: ${findings.at(-1)?.code}.`;
  if (kind === "csr") return "As kind csr this gives the request.";
  if (kind === "bundle") return `As kind bundle this gives ${counted(certificates.length, "certificate")}.`;
  const issuers = counted(certificates.filter(({ role }) => role === "chain").length, "issuer");
  return `As kind certificate this gives the leaf, ${issuers} and ${keys.length > 0 ? "its" : "no"} key.`;
}

function consumerVerdict({ consumer, accepted, code, message }: Report["consumers"][number]): string {
  return accepted
    ? `For ${consumer} it is within every limit.`
    : `For ${consumer} it would be refused. ${code}: ${message}`;
}

function details(certificate: ReportedCertificate, now: number): string[] {
  const { names, isCa, notBefore, notAfter } = certificate;
  return [
    ...(isCa || names.length === 0 ? [] : [`names ${listed(names, MOST_NAMES)}`]),
    `${notBefore.slice(0, 10)} to ${notAfter.slice(0, 10)}, ${validity(certificate, now)}`,
    `${certificate.keyAlgorithm}, SHA-256 ${certificate.sha256.slice(0, 16)}…, in ${certificate.place}`,
    keyHash(certificate.spkiSha256),
    ...missingIssuer(certificate),
  ];
}

/** It is printed whole, since operators copy it into `denyKeys`. */
const keyHash = (spkiSha256: string): string => `SPKI SHA-256 ${spkiSha256}`;

function missingIssuer({ selfSigned, issuerSha256, issuer, issuerUrls }: ReportedCertificate): string[] {
  if (selfSigned || issuerSha256) return [];
  const lines = [`issued by ${issuer}, which is not here`];
  if (issuerUrls.length > 0) lines.push(`its issuer's address (AIA) is ${listed(issuerUrls)}`);
  return lines;
}

function validity({ notBefore, notAfter }: ReportedCertificate, now: number): string {
  if (now < Date.parse(notBefore)) return "NOT YET VALID";
  const left = Date.parse(notAfter) - now;
  return left < 0 ? "EXPIRED" : `${counted(Math.floor(left / DAY), "day")} left`;
}

function heading({ subject, isCa, selfSigned, role }: ReportedCertificate): string {
  const tags = [selfSigned && (isCa ? "root" : "self-signed"), role !== "bundle" && role].filter(Boolean);
  return `${subject || "(no subject)"}${tags.length > 0 ? `  [${tags.join(", ")}]` : ""}`;
}

function drawTree(certificates: ReportedCertificate[], describe: (one: ReportedCertificate) => string[]): string[] {
  const issued = new Map<string | undefined, ReportedCertificate[]>();
  for (const certificate of certificates) {
    const siblings = issued.get(certificate.issuerSha256) ?? [];
    siblings.push(certificate);
    issued.set(certificate.issuerSha256, siblings);
  }
  const lines: string[] = [];
  const drawn = new Set<ReportedCertificate>();
  // CAs that cross-sign each other have no top, so whatever is still undrawn starts a tree too.
  for (const top of [...(issued.get(undefined) ?? []), ...certificates]) {
    const pending = drawn.has(top) ? [] : [{ certificate: top, branch: "", margin: "" }];
    for (let next = pending.pop(); next; next = pending.pop()) {
      const { certificate, branch, margin } = next;
      drawn.add(certificate);
      const children = (issued.get(certificate.sha256) ?? []).filter((child) => !drawn.has(child));
      const stem = margin + (children.length > 0 ? "│ " : "  ");
      lines.push(branch + heading(certificate), ...describe(certificate).map((line) => stem + line));
      const left = margin.slice(0, WIDEST_MARGIN);
      for (const [fromEnd, child] of children.reverse().entries()) {
        const [fork, rail] = fromEnd === 0 ? ["└─ ", "   "] : ["├─ ", "│  "];
        pending.push({ certificate: child, branch: left + fork, margin: left + rail });
      }
    }
  }
  return lines;
}
