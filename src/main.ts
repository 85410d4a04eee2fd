#!/usr/bin/env node
import { main, reportError } from "./cli/program.ts";

// Node would print the error whole, and an SDK's can hold the request that it failed on.
process.on("uncaughtException", (error) => process.exit(reportError(error, process)));

const status = await main(process.argv, process);
// SDKs keep sockets and timers alive, so the process is ended as soon as its output has drained.
for (const stream of [process.stdout, process.stderr]) await new Promise((drained) => stream.write("", drained));
process.exit(status);
