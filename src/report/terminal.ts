/** What Node keeps behind a terminal's stream. It has no public way to make the writes asynchronous. */
interface TerminalHandle {
  fd: number;
  setBlocking(isBlocking: boolean): void;
}

/**
 * Node blocks on a write to a terminal, so Ctrl-S would stop the process, perhaps between a certificate and its key.
 * After this, writes queue as they do for a pipe. A write in a worker thread would not do: exit waits for the thread.
 */
export function stopBlockingOnTerminal(): void {
  for (const stream of [process.stdout, process.stderr]) {
    if (!stream.isTTY) continue;
    const handle = (stream as unknown as { _handle?: TerminalHandle })._handle;
    // Node opens the terminal anew where it may. Otherwise the shell shares the descriptor, and would get its mode too.
    if (handle && handle.fd !== stream.fd) handle.setBlocking(false);
  }
}
