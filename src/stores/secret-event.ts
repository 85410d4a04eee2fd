/** A cloud's notification that a secret changed. It never carries material, and may be repeated, late or ahead of reads. */
export interface SecretEvent {
  /** The secret's name first, then other ways in which a config may spell it. */
  names: string[];
  version?: string;
  /** It now exists, so it may be a pattern's new match. */
  exists: boolean;
}
