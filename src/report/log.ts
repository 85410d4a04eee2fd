import { styleText } from "node:util";
import { UsageError } from "../model/errors.ts";
import { counted, escapeJson, printable } from "../model/text.ts";
import type { Io } from "../system/io.ts";
import type { Sink } from "./event.ts";
import { LogOutput } from "./log-output.ts";
import { type LogRecord, toLogRecord } from "./log-record.ts";

export interface Log extends Sink {
  /** Shows how far a long pass has come, on a terminal. */
  progress(done: number, total: number): void;
}

interface Printer extends Pick<Log, "progress"> {
  print(record: LogRecord): void;
}

const LEVELS = ["trace", "debug", "info", "warn", "error", "fatal", "silent"];
const COLORS = { debug: "gray", info: "green", warn: "yellow", error: "red" } as const;
const PROGRESS_AFTER_MS = 500;
const PROGRESS_EVERY_MS = 100;
const CLEAR_LINE = "\r\x1b[K";

/** JSON lines, or readable text on a terminal. A daemon's text carries the time. */
export function openLog({ stdout, stderr }: Io, { timed = false } = {}): Log {
  const level = process.env.LOG_LEVEL?.trim().toLowerCase().replace("warning", "warn") || "info";
  if (!LEVELS.includes(level)) throw new UsageError("LOG_LEVEL must be debug, info, warn, error or silent.");
  const output = new LogOutput(stdout, (dropped) => {
    print({ level: "warn", event: "warning", code: "log_dropped", msg: describeDropped(dropped), dropped });
  });
  const hasColors = Boolean(stdout.hasColors?.());
  const { print, progress } = stdout.isTTY ? terminalPrinter(output, { timed, hasColors }) : jsonPrinter(output);
  return {
    progress,
    async drain() {
      const dropped = await output.drain();
      if (dropped) stderr.write(`log_dropped: ${describeDropped(dropped)}\n`);
    },
    emit(event) {
      const record = toLogRecord(event);
      if (record && LEVELS.indexOf(record.level) >= LEVELS.indexOf(level)) print(record);
    },
  };
}

const describeDropped = (count: number): string =>
  `standard output was full or not being read, and lost ${counted(count, "log line")}. The work itself went on.`;

function jsonPrinter(output: LogOutput): Printer {
  return {
    print({ level, msg, ...fields }) {
      const line = JSON.stringify({ level, time: new Date().toISOString(), ...fields, msg });
      // `kubectl logs` hands each line to a terminal.
      output.write(`${escapeJson(line)}\n`);
    },
    progress() {},
  };
}

function terminalPrinter(output: LogOutput, { timed, hasColors }: { timed: boolean; hasColors: boolean }): Printer {
  const paint = (style: Parameters<typeof styleText>[0], text: string) => (hasColors ? styleText(style, text) : text);
  let nextProgress = performance.now() + PROGRESS_AFTER_MS;
  let showsProgress = false;
  return {
    print({ level, event, sync, code, msg }) {
      const parts = [
        timed ? paint("gray", new Date().toTimeString().slice(0, 8)) : "",
        paint(event === "pass" ? "bold" : COLORS[level], event.padEnd(11)),
        sync ? paint("bold", `${printable(sync)}:`) : "",
        code ? paint(COLORS[level], `${code}:`) : "",
        printable(msg),
      ];
      output.write(`${showsProgress ? CLEAR_LINE : ""}${parts.filter(Boolean).join(" ")}\n`);
      showsProgress = false;
    },
    progress(done, total) {
      if (done === total && showsProgress) output.write(CLEAR_LINE);
      if (done === total || performance.now() < nextProgress) return;
      nextProgress = performance.now() + PROGRESS_EVERY_MS;
      showsProgress = true;
      output.write(`${CLEAR_LINE}${done} of ${total} syncs…`);
    },
  };
}
