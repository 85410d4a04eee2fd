/** What certcanon fixes or leaves out on the way to canonical form. */
export const FINDINGS = {
  crlf: "CRLF line ends",
  text_encoding: "byte order mark or UTF-16",
  comments: "text outside PEM blocks",
  blank_lines: "blank lines",
  whitespace: "stray spaces or missing line breaks",
  line_width: "lines not 64 columns wide",
  final_newline: "no final newline",
  label: "unusual PEM label",
  unpacked: "unpacked from a container or encoding",
  key_decrypted: "encrypted key opened",
  key_encoding: "key re-encoded",
  file_skipped: "file without material skipped",
  entry_skipped: "entry that is no certificate, key or request skipped",
  material_skipped: "value that starts like a certificate or key, and is not whole, not read",
  archive_skipped: "archive that is no zip, tar or gzip not opened",
  key_skipped: "what may be a private key, in a form that is not read, skipped",
  distrust_dropped: "certificate that is marked as distrusted dropped",
  reordered: "reordered",
  duplicate_dropped: "duplicate dropped",
  root_dropped: "root dropped",
  cross_sign_dropped: "cross-signed certificate of the root dropped",
  unrelated_dropped: "certificate outside the chain dropped",
  leaf_dropped: "other leaf dropped",
  key_dropped: "unused key dropped",
  request_dropped: "request dropped",
  expired_dropped: "expired certificate dropped",
  issuer_missing: "no issuer found",
  newer_leaf_ignored: "newer leaf ignored",
  issuer_unverified: "the signature on its new intermediate was not checked, since that root is not at hand",
  serial_reused: "its CA gave it the serial number of the one before, so revoking one revokes both",
} as const;

export type FindingCode = keyof typeof FINDINGS;

export interface Finding {
  code: FindingCode;
  /** Names the file or certificate concerned. */
  message: string;
}
