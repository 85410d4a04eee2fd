/** What a sync publishes: a leaf with its chain and key, a set of CAs, or a signing request. */
export const KINDS = ["certificate", "bundle", "csr"] as const;

export type Kind = (typeof KINDS)[number];
