// JCEKS stores a secret key as a serialized Java object with no length, so the way to the next entry leads through it.
// This follows only as much of the grammar as a SealedObject uses, and builds nothing.

import type { DecodeContext } from "../context.ts";
import type { Cursor } from "./cursor.ts";

const STREAM_HEADER = 0xaced0005;
const FIRST_HANDLE = 0x7e0000;
const CODE = { null: 0x70, reference: 0x71, class: 0x72, object: 0x73, string: 0x74, array: 0x75, end: 0x78 };

export function skipSerializedObject(cursor: Cursor, context: DecodeContext): void {
  /** For each handle, the number of fields if it is a class. A SealedObject's are all strings or byte arrays. */
  const handles: number[] = [];

  function skipValue(): number {
    context.spend("parts");
    const code = cursor.number(1);
    if (code === CODE.null) return 0;
    if (code === CODE.reference) return handles[cursor.number(4) - FIRST_HANDLE] ?? 0;
    if (code === CODE.class) return skipClass();
    if (code !== CODE.string && code !== CODE.array && code !== CODE.object) throw new RangeError("unknown code");
    const fields = code === CODE.string ? 0 : skipValue();
    handles.push(0);
    if (code !== CODE.object) cursor.sized(code === CODE.string ? 2 : 4);
    for (let field = 0; field < fields; field++) skipValue();
    return 0;
  }

  function skipClass(): number {
    const handle = handles.push(0) - 1;
    cursor.sized(2); // The name.
    cursor.take(9); // The version and flags.
    const ownFields = cursor.number(2);
    for (let field = 0; field < ownFields; field++) {
      cursor.take(1); // The kind of type.
      cursor.sized(2); // The name.
      skipValue(); // The type's name.
    }
    if (cursor.number(1) !== CODE.end) throw new RangeError("annotated class");
    const fields = ownFields + skipValue();
    handles[handle] = fields;
    return fields;
  }

  if (cursor.number(4) !== STREAM_HEADER) throw new RangeError("no serialized object");
  skipValue();
}
