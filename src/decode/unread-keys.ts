// Notes what may be a private key in a form that is not read, so that a leaf is not published without it in silence.
import type { DecodeContext } from "./context.ts";

const FROM_OPENSSH = "Convert a copy with `ssh-keygen -p -m PKCS8 -f FILE`";
const EXPORT = "Export it as PEM or PKCS#12";
const DECRYPT = "Decrypt it";

const FORMS: [sign: RegExp, what: string, fix: string][] = [
  [/BEGIN OPENSSH PRIVATE KEY|^openssh-key-v1/, "a private key in OpenSSH's form", FROM_OPENSSH],
  [/^PuTTY-User-Key-File|BEGIN SSH2 ENCRYPTED PRIVATE KEY/m, "a private key for an SSH client", EXPORT],
  [/^(?=.*\bkty\\?["']?\s?:)(?=.*["'\s]d\\?["']?\s?:)/s, "a private key as a JWK", EXPORT],
  [/^(?=.*<RSAKeyValue)(?=.*<D>)/s, "a private key in .NET's XML", EXPORT],
  [/BEGIN PGP MESSAGE|age-encryption\.org\/|BEGIN AGE ENCRYPTED/, "an encrypted message", DECRYPT],
  [/^(Salted__|\$ANSIBLE_VAULT;)|ENC\[AES256_GCM,/, "an encrypted file", DECRYPT],
];
const PVK_MAGIC = "1ef1b5b0";
const KEY_FILE_NAME = /(^|[\W_])(key|privkey\d*|privatekey|ppk|pvk|jwk|pk8|p8|pfx|p12|jks)(\.\w{1,4})?$/i;

export function noteUnreadKey(text: string, context: DecodeContext): void {
  const [, what, fix] = FORMS.find(([sign]) => sign.test(text)) ?? [];
  if (what) context.note("key_skipped", `${what} is not read. ${fix}`);
}

/** Takes a file without material. An empty one is a delivery that has only begun, and a public key is no loss. */
export function noteIfKeyFile(bytes: Buffer, context: DecodeContext): void {
  const isMeantAsKey = KEY_FILE_NAME.test(context.file) || bytes.toString("hex", 0, 4) === PVK_MAGIC;
  if (!isMeantAsKey || !bytes.toString().trim() || bytes.includes("PUBLIC KEY-")) return;
  context.note("key_skipped", `it seems meant as a private key, but contains none that can be read. ${EXPORT}`);
}
