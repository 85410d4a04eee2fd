import type { Writable } from "node:stream";
import { MIB } from "../model/limits.ts";
import { stopBlockingOnTerminal } from "./terminal.ts";

const MOST_BUFFERED = 4 * MIB;
/** Small enough that a slow reader shows progress between two writes. */
const CHUNK = 16_384;
const DRAIN_PATIENCE_MS = 3000;

/** Writes log lines to a stream that may be stuck, full or closed. It never blocks or throws: it drops lines. */
export class LogOutput {
  readonly #stream: Writable;
  readonly #onRecovered: (dropped: number) => void;
  readonly #lines: string[] = [];
  #buffered = 0;
  #dropped = 0;
  #isWriting = false;
  #onProgress?: () => void;

  /** `onRecovered` gets the number of lines that were dropped, once the stream takes lines again. */
  constructor(stream: Writable, onRecovered: (dropped: number) => void) {
    if (stream === process.stdout) stopBlockingOnTerminal();
    this.#stream = stream;
    this.#onRecovered = onRecovered;
  }

  write(line: string): void {
    if (this.#buffered + line.length > MOST_BUFFERED) {
      this.#dropped++;
      return;
    }
    this.#lines.push(line);
    this.#buffered += line.length;
    if (!this.#isWriting) this.#writeChunk();
  }

  /** Waits for as long as the reader keeps reading, and gives the number of lines that it never got. */
  async drain(): Promise<number> {
    while (this.#isWriting) {
      const hasProgressed = await new Promise<boolean>((resolve) => {
        const timer = setTimeout(() => resolve(false), DRAIN_PATIENCE_MS);
        this.#onProgress = () => {
          clearTimeout(timer);
          resolve(true);
        };
      });
      if (!hasProgressed) break;
    }
    return this.#dropped + this.#lines.length;
  }

  #writeChunk(): void {
    let chunk = "";
    let count = 0;
    while (count < this.#lines.length && chunk.length < CHUNK) chunk += this.#lines[count++];
    this.#isWriting = true;
    this.#stream.write(chunk, (error) => {
      this.#lines.splice(0, count);
      this.#buffered -= chunk.length;
      if (error) this.#dropped += count;
      else this.#reportDropped();
      this.#isWriting = false;
      // A stream that has just failed takes writes again only on the next turn.
      if (this.#lines.length) this.#continueAfter(error);
      this.#onProgress?.();
    });
  }

  #continueAfter(error: unknown): void {
    this.#isWriting = true;
    if (error) setImmediate(() => this.#writeChunk());
    else this.#writeChunk();
  }

  #reportDropped(): void {
    const dropped = this.#dropped;
    // While the buffer is nearly full, the report itself could be dropped.
    if (!dropped || this.#buffered > MOST_BUFFERED / 2) return;
    this.#dropped = 0;
    this.#onRecovered(dropped);
  }
}
