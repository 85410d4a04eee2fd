// The log on a real terminal whose output is stopped, as by Ctrl-S. Node cannot open one, so Python does.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { MAIN } from "../support/cli.ts";
import { eventually } from "../support/daemon.ts";
import { combined, project, site } from "../support/project.ts";

const ON_STOPPED_TERMINAL = `
import os, sys, termios
keyboard, terminal = os.openpty()
os.set_inheritable(keyboard, True)
termios.tcflow(terminal, termios.TCOOFF)
for descriptor in (0, 1, 2): os.dup2(terminal, descriptor)
os.execv(sys.argv[1], sys.argv[1:])
`;

test("a stopped terminal neither tears a split set nor keeps the process from ending", async () => {
  const leaf = site();
  const to = ["certificate", "private_key"].map((format) => ({ secret: `store:${format}`, format }));
  const shop = project({ to }).drop(combined(leaf));
  const child = spawn("python3", ["-c", ON_STOPPED_TERMINAL, process.execPath, MAIN, "sync", "-c", shop.config]);
  onTestFinished(() => void child.kill("SIGKILL"));
  const exited = once(child, "exit");
  await eventually(() => expect(shop.read("store/private_key")).toBe(leaf.keyPem));
  const [status] = await exited;
  expect(status).toBe(0);
});
