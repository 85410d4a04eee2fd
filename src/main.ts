#!/usr/bin/env node
import { setTimeout as sleep } from "node:timers/promises";
import { main, reportError } from "./cli/program.ts";

// Node would print the error whole, and an SDK's can hold the request that it failed on.
process.on("uncaughtException", (error) => process.exit(reportError(error, process)));
// SIGHUP would end a daemon that is still loading. It has not read its config yet, so there is nothing to reload.
if (process.argv[2] === "run") process.on("SIGHUP", () => {});

const status = await main(process.argv, process);
// SDKs keep sockets and timers alive, so the process is ended here. Standard error gets a moment to flush.
await Promise.race([new Promise((flushed) => process.stderr.write("", flushed)), sleep(1000)]);
process.exit(status);
