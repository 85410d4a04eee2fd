type Path = (string | number)[];

/** The value at a path in somebody else's JSON, whatever shape that turns out to have. */
export function valueAt(json: unknown, ...path: Path): unknown {
  let value = json;
  for (const key of path) value = (value as Record<string | number, unknown> | null | undefined)?.[key];
  return value;
}

export function textAt(json: unknown, ...path: Path): string | undefined {
  const value = valueAt(json, ...path);
  return typeof value === "string" ? value : undefined;
}
