import { expect, test, vi } from "vitest";
import { caller } from "../../src/stores/transport/calls.ts";
import { isLoopback } from "../../src/stores/transport/endpoint.ts";
import { networkFailure, throttled } from "../../src/stores/transport/failure.ts";

const READ = { name: "Read", permission: "read" };
const WRITE = { ...READ, writes: true };

/** A caller on a clock that only its own sleeps move. */
function onFakeClock({ onTestFinished }, timeoutSeconds = 10) {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const sleep = async (ms) => {
    now += ms;
  };
  return { call: caller({ timeoutSeconds, sleep, explain: (error) => networkFailure("Read", error) }), sleep };
}

const failing = (code) => vi.fn(() => Promise.reject(Object.assign(new Error("quotes the KEY"), { code })));

test("no second holds more calls than a shared quota allows, and little of it goes unused", async (context) => {
  const { call } = onFakeClock(context);
  const quota = { calls: 50, seconds: 1 };
  const starts = [];
  for (let index = 0; index < 400; index++) {
    await call({ ...(index % 2 ? READ : WRITE), quota }, async () => starts.push(performance.now()));
  }
  expect(starts.slice(50).every((start, index) => start - starts[index] >= 1000)).toBe(true);
  expect(starts.at(-1)).toBeLessThan(10_000);
});

test("a throttled call waits as long as the store asks", async (context) => {
  const { call } = onFakeClock(context);
  const send = vi.fn().mockRejectedValueOnce(throttled("Write", "3")).mockResolvedValue("done");
  expect(await call(WRITE, send)).toBe("done");
  expect(performance.now()).toBe(3000);
});

test.for([
  [READ, "ECONNRESET", 4],
  [WRITE, "ECONNRESET", 1],
  [WRITE, "ECONNREFUSED", 4],
  [READ, "DEPTH_ZERO_SELF_SIGNED_CERT", 1],
])("%o that meets %s is sent %i times", async ([operation, code, times], context) => {
  const send = failing(code);
  const { message } = await onFakeClock(context)
    .call(operation, send)
    .catch((error) => error);
  expect(send.mock.calls.length).toEqual(times);
  expect(message.includes(code)).toBe(true);
  expect(message.includes("KEY")).toBe(false);
});

test("a store that is down gets one try a call until it answers again", async (context) => {
  const { call } = onFakeClock(context);
  const send = failing("ECONNREFUSED");
  for (let index = 0; index < 3; index++) await call(READ, send).catch(() => {});
  expect(send).toHaveBeenCalledTimes(4 + 1 + 1);
  await call(READ, async () => {});
  await call(READ, send).catch(() => {});
  expect(send).toHaveBeenCalledTimes(6 + 4);
});

test("a hung store is aborted, spared for a moment, then tried again", async (context) => {
  const { call, sleep } = onFakeClock(context, 0.02);
  const hang = vi.fn(() => new Promise(() => {}));
  for (let index = 0; index < 3; index++) await expect(call(READ, hang)).rejects.toThrow("no answer within");
  expect(hang.mock.calls.map(([signal]) => signal.aborted)).toEqual([true, true]);
  await sleep(20);
  expect(await call(READ, async () => "back")).toBe("back");
});

test("only this host counts as an emulator", () => {
  const hosts = [
    "127.0.0.1:80",
    "localhost",
    "[::1]:1",
    "kv.localhost",
    "127.0.0.1.invalid",
    "notlocalhost",
    "10.0.0.1",
  ];
  expect(hosts.filter((host) => isLoopback(`http://${host}`))).toEqual(hosts.slice(0, 4));
});
