// A saved e-mail. Its base64 parts are found like any other base64, but quoted-printable changes the PEM itself.

const QUOTED_PRINTABLE = /^Content-Transfer-Encoding:[ \t]*quoted-printable/im;
/** A boundary starts with two dashes, and a PEM marker with five. Outlook's and Java's go on with more dashes. */
const BEFORE_BOUNDARY = /^(?=--(?!---(?:BEGIN|END))\S.*\n(?:Content|MIME)-)/im;

/** The text with each quoted-printable part decoded. Only ASCII is restored, since material has no other characters. */
export function withoutQuotedPrintable(text: string): string {
  // Plain PEM has no colon, which is quicker to tell.
  if (!text.includes(":") || !QUOTED_PRINTABLE.test(text)) return text;
  return text.replace(/\r\n?/g, "\n").split(BEFORE_BOUNDARY).map(decodePart).join("");
}

function decodePart(part: string): string {
  const header = part.search(QUOTED_PRINTABLE);
  const headersLeft = header < 0 ? -1 : part.slice(header).indexOf("\n\n");
  if (headersLeft < 0) return part;
  const body = part
    .slice(header + headersLeft)
    .replace(/=[ \t]{0,80}\n/g, "")
    .replaceAll("=C2=A0", " ")
    .replace(/=([0-7][0-9A-F])/g, (_, digits) => String.fromCharCode(Number.parseInt(digits, 16)));
  return part.slice(0, header + headersLeft) + body;
}
