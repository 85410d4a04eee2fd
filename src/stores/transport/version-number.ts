/** The number that a version's text stands for, where versions count up from 1. Other text, such as "latest", has none. */
export const versionNumber = (version: string): number | undefined =>
  /^[1-9]\d{0,14}$/.test(version) ? Number(version) : undefined;
