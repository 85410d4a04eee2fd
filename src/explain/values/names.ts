// What an attribute's name suggests. Material is found by content, so this matters only where the plan shows none.

export const isPasswordName = (name: string): boolean => /pass|pwd/i.test(name);

export const isMaterialName = (name: string): boolean =>
  /(?:^|[_.-])(?:ca|ce?rt|certificate(?:_body)?|(?:full)?chain|csr|pem|pfx|pkcs\d+|private_key|tls\.key)$/i.test(name);

/** A write-only argument is sent again when its version changes. This gives `key_wo` for `key_wo_version`. */
export const writeOnlyArgumentOf = (name: string): string | undefined =>
  name.match(/^(.+_wo)_(?:version|revision)$/)?.[1];
