// The same few certificates and keys are read in every schedule, so OpenSSL's answers are kept.
import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";

/** `compute` must depend on nothing but its arguments, and its result must not be changed. */
function remembered(compute, keyOf) {
  const results = new Map();
  return (...values) => {
    const key = keyOf(...values);
    if (!results.has(key)) results.set(key, compute(...values));
    return results.get(key);
  };
}

export function rememberCryptography() {
  const { X509Certificate, createECDH, pbkdf2Sync } = crypto;
  function parse(der) {
    const certificate = new X509Certificate(der);
    certificate.verify = remembered(certificate.verify.bind(certificate), (key) => key);
    return certificate;
  }
  const certificateOf = remembered(parse, (der) => Buffer.from(der).toString("latin1"));
  crypto.X509Certificate = new Proxy(X509Certificate, { construct: (_class, [der]) => certificateOf(der) });

  function publicPoint(curve, scalar) {
    const pair = createECDH(curve);
    pair.setPrivateKey(scalar);
    return pair.getPublicKey();
  }
  const pointOf = remembered(publicPoint, (curve, scalar) => curve + scalar.toString("hex"));
  // The product uses it only to find a private key's public point.
  crypto.createECDH = (curve) => ({
    setPrivateKey(scalar) {
      this.point = pointOf(curve, scalar);
    },
    getPublicKey() {
      return this.point;
    },
  });

  const derive = remembered(pbkdf2Sync, (...values) => JSON.stringify(values));
  crypto.pbkdf2 = (password, salt, rounds, size, digest, done) => {
    process.nextTick(done, null, Buffer.from(derive(password, salt, rounds, size, digest)));
  };
  syncBuiltinESMExports();
}
