import { createPublicKey } from "node:crypto";
import type { Request } from "../../model/material.ts";
import { sha256 } from "../../model/text.ts";
import { Element } from "../asn1/der.ts";
import type { DecodeContext } from "../context.ts";
import { readPublicKey } from "../keys/public-key.ts";
import { readName } from "./name.ts";
import { isSignedWith } from "./signature.ts";

export function readRequest(der: Buffer, context: DecodeContext): Request {
  return context.parse("certificate request", () => {
    const request = new Element(der);
    const signed = request.child(0);
    const key = createPublicKey({ key: signed.child(2).bytes, format: "der", type: "spki" });
    const signatureValid = isSignedWith(request, key);
    if (signatureValid === undefined) {
      const algorithm = `signature algorithm ${request.child(1).child(0).oid}`;
      throw context.unsupported(algorithm, "Sign the request with RSA, ECDSA or Ed25519");
    }
    return {
      place: context.place,
      der,
      signedSha256: sha256(signed.bytes),
      subject: readName(signed.child(1)).text,
      signatureValid,
      ...readPublicKey(signed.child(2)),
    };
  });
}
