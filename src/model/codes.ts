/** Guards hold back a write only. `allow` lifts single ones and `--force` all. */
export const GUARD_CODES = [
  "expired",
  "not_yet_valid",
  "older_than_stored",
  "different_names",
  "chain_incomplete",
  "would_lose_key",
  "would_shrink",
  "would_lose_material",
  "foreign_content",
  "would_lose_password",
  "rolled_back",
  "too_many_writes",
  "downgrade",
  "not_yet_trusted",
  "ca_in_use",
] as const;

export const REFUSAL_CODES = [
  "source_missing",
  "no_material",
  "malformed",
  "bad_password",
  "bad_signature",
  "too_large",
  "unsupported",
  "key_mismatch",
  "ambiguous_leaf",
  "unexpected_key",
  "untrusted",
  "key_missing",
  "unstorable",
  "name_collision",
  "key_denied",
  "revoked",
  "consumer_would_reject",
  ...GUARD_CODES,
] as const;

export const FAILURE_CODES = ["store_error", "internal_error"] as const;

export const WARNING_CODES = [
  "newer_leaf_ignored",
  "names_dropped",
  "paused",
  "expiring",
  "archive_skipped",
  "material_skipped",
  "watch_failed",
  "webhook_rejected",
  "notify_failed",
  "replica_failed",
  "import_unlisted",
  "import_duplicated",
  "no_namespace",
  "restart_needed",
  "would_lose_password",
  "wrong_access",
  "key_readable",
  "prune_skipped",
  "prune_failed",
  "outbox_failed",
  "log_dropped",
  "chain_missing",
  "mixed_key_types",
  "alias_changed",
  "not_served",
  "usage_dropped",
  "root_changed",
  "revocation_unknown",
  "orphaned",
  "unlisted",
  "revoked",
  "distrusted_ca",
  "cross_sign_dropped",
  "stale_ca_field",
  "delivery_owed",
] as const;

export type GuardCode = (typeof GUARD_CODES)[number];
export type RefusalCode = (typeof REFUSAL_CODES)[number];
export type FailureCode = (typeof FAILURE_CODES)[number];
export type WarningCode = (typeof WARNING_CODES)[number];
