/** How a value is packed. Readers decode what they expect, so the same material in another layout breaks them. */
export interface Layout {
  /** `der` is a lone certificate, key or request, and `pkcs7` a binary one. Either within PEM blocks is `pem`. */
  container: "pem" | "json" | "pkcs12" | "jks" | "pkcs7" | "der" | "other";
  /** The container is wrapped in base64. Of JSON: its values are. */
  isBase64: boolean;
}
