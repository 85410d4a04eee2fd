export type Tags = Record<string, string>;

/** The same tags, with this one set or, for no value, taken out. */
export function withTag(tags: Tags | null | undefined, key: string, value: string | undefined): Tags {
  const { [key]: _, ...others } = tags ?? {};
  return value === undefined ? others : { ...others, [key]: value };
}

/** The tags that a store's `create` option gives to a new certificate. */
export const tagsOfNew = (create: boolean | { tags?: Tags }): Tags | undefined =>
  typeof create === "object" ? create.tags : undefined;
