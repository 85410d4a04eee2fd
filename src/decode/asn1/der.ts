// A lazy reader of DER and BER that hands out the original bytes. It throws on any fault; `DecodeContext.parse` words it.

export const TAG = {
  boolean: 0x01,
  integer: 0x02,
  bitString: 0x03,
  octetString: 0x04,
  null: 0x05,
  oid: 0x06,
  utcTime: 0x17,
  generalizedTime: 0x18,
  sequence: 0x30,
  set: 0x31,
  context0: 0xa0,
  context1: 0xa1,
  context3: 0xa3,
} as const;

const CONSTRUCTED = 0x20;
const INDEFINITE = 0x80;
// Far above any real file, and low enough that a hostile one costs little memory and time.
const MOST_CHILDREN = 200_000;
const DEEPEST = 32;
const LONGEST_OID = 128;

export class Element {
  readonly tag: number;
  /** Where the next element starts in the buffer that this one was read from. */
  readonly end: number;
  readonly #buffer: Buffer;
  readonly #start: number;
  readonly #contentStart: number;
  readonly #contentEnd: number;
  #children: Element[] | undefined;

  constructor(buffer: Buffer, start = 0, limit = buffer.length, depth = 0) {
    const tag = buffer[start];
    const length = buffer[start + 1];
    if (tag === undefined || length === undefined || depth > DEEPEST) throw new RangeError("no element");
    const lengthBytes = length > INDEFINITE ? length - INDEFINITE : 0;
    this.tag = tag;
    this.#buffer = buffer;
    this.#start = start;
    this.#contentStart = start + 2 + lengthBytes;
    if (length === INDEFINITE) {
      let at = this.#contentStart;
      while (buffer[at] !== 0 || buffer[at + 1] !== 0) at = new Element(buffer, at, limit, depth + 1).end;
      this.#contentEnd = at;
      this.end = at + 2;
    } else {
      this.end = this.#contentStart + (lengthBytes ? buffer.readUIntBE(start + 2, lengthBytes) : length);
      this.#contentEnd = this.end;
    }
    if (this.end > limit) throw new RangeError("element runs past its end");
  }

  /** Tag, length and content, as they were read. */
  get bytes(): Buffer {
    return this.#buffer.subarray(this.#start, this.end);
  }

  get content(): Buffer {
    return this.#buffer.subarray(this.#contentStart, this.#contentEnd);
  }

  /** The content as text. Unlike `content.toString`, it makes no buffer on the way. */
  text(encoding: BufferEncoding): string {
    return this.#buffer.toString(encoding, this.#contentStart, this.#contentEnd);
  }

  get children(): Element[] {
    if (this.#children) return this.#children;
    if (!(this.tag & CONSTRUCTED)) throw new TypeError("not a constructed element");
    const children: Element[] = [];
    for (let at = this.#contentStart; at < this.#contentEnd; ) {
      const child = new Element(this.#buffer, at, this.#contentEnd);
      if (children.push(child) > MOST_CHILDREN) throw new RangeError("too many elements");
      at = child.end;
    }
    this.#children = children;
    return children;
  }

  child(index: number): Element {
    const child = this.children[index];
    if (!child) throw new RangeError("element missing");
    return child;
  }

  /** The first child with this tag, for optional fields. */
  find(tag: number): Element | undefined {
    return this.children.find((child) => child.tag === tag);
  }

  /** An OCTET STRING's value. BER may send it in pieces. */
  get octets(): Buffer {
    if (this.tag & CONSTRUCTED)
      return Buffer.concat(this.children.map((piece) => piece.#expect(TAG.octetString).content));
    return this.#expect(TAG.octetString).content;
  }

  get bits(): Buffer {
    return this.#expect(TAG.bitString).content.subarray(1);
  }

  /** Read as unsigned: no number here is negative, and some writers leave out the leading zero. */
  get integer(): bigint {
    return BigInt(`0x${this.#expect(TAG.integer).text("hex")}`);
  }

  /** The same as big-endian bytes, without leading zeros. */
  get magnitude(): Buffer {
    let first = this.#expect(TAG.integer).#contentStart;
    while (this.#buffer[first] === 0 && first < this.#contentEnd - 1) first++;
    return this.#buffer.subarray(first, this.#contentEnd);
  }

  get number(): number {
    return Number(this.integer);
  }

  get oid(): string {
    const length = this.#contentEnd - this.#contentStart;
    if (this.tag !== TAG.oid || length === 0 || length > LONGEST_OID) throw new RangeError("not an object identifier");
    let text = "";
    let arc = 0;
    for (let at = this.#contentStart; at < this.#contentEnd; at++) {
      const byte = this.#buffer[at] as number;
      arc = arc * 128 + (byte & 0x7f);
      if (byte & 0x80) continue;
      // The first two arcs share one number.
      const first = Math.min(2, Math.floor(arc / 40));
      text += text ? `.${arc}` : `${first}.${arc - 40 * first}`;
      arc = 0;
    }
    return text;
  }

  #expect(tag: number): Element {
    if (this.tag !== tag) throw new TypeError("unexpected tag");
    return this;
  }
}
