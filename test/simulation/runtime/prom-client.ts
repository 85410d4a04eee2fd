// The real prom-client without its metrics of the process, whose observers would pile up with each daemon that starts.
import { createRequire } from "node:module";

export const { Counter, Gauge, Histogram, Registry } = createRequire(import.meta.url)("prom-client");

export function collectDefaultMetrics() {}
