/** A proxy variable, in either case. */
export const proxyVariable = (name: string): string => process.env[name] || process.env[name.toUpperCase()] || "";
