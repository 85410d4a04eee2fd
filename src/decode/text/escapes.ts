// The escapes that text picks up in a URL, an HTTP header, XML or a string literal. Only those of ASCII are undone,
// since material has no other characters. Text that was escaped twice has `%2520` or `&amp;#10;`.

const PERCENT = /%(?:25){0,2}([0-7][0-9a-f])/gi;
const DECIMAL_ENTITY = /&(?:amp;){0,2}#(\d{1,4});/g;
const HEX_ENTITY = /&(?:amp;){0,2}#x0{0,3}([0-7]?[0-9a-f]);/gi;
const NAMED_ENTITY = /&(?:amp;){0,2}(lt|gt|quot|apos|nbsp|plus|sol|equals|NewLine);/g;
const UNICODE_ESCAPE = /\\u00([0-7][0-9a-f])/gi;
/** A form's encoding writes a space as a plus sign. In base64 it writes a plus sign as `%2B`. */
const MARKER_WITH_PLUS = /-----(BEGIN|END)\+[A-Z0-9+#]{1,60}-----/g;

const ENTITIES: Record<string, string> = {
  lt: "<",
  gt: ">",
  quot: '"',
  apos: "'",
  nbsp: " ",
  plus: "+",
  sol: "/",
  equals: "=",
  NewLine: "\n",
};

/** Replacing millions of escapes in one call would take gigabytes, so long text is done in pieces. */
const PIECE = /.{1,65536}[^%&\\-]{0,65536}/gs;

const fromHex = (_: string, digits: string) => String.fromCharCode(Number.parseInt(digits, 16));

export function withoutEscapes(text: string): string {
  return text.replace(PIECE, unescapePiece).replace(MARKER_WITH_PLUS, (marker) => marker.replaceAll("+", " "));
}

function unescapePiece(text: string): string {
  return text
    .replace(DECIMAL_ENTITY, (_, digits) => String.fromCharCode(Number(digits)))
    .replace(HEX_ENTITY, fromHex)
    .replace(NAMED_ENTITY, (_, name) => ENTITIES[name] ?? "")
    .replace(UNICODE_ESCAPE, fromHex)
    .replace(PERCENT, fromHex);
}
