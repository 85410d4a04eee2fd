import { afterAll, afterEach, expect, vi } from "vitest";
import { fakeAws } from "./fakes/aws.ts";
import { fakeAzure } from "./fakes/azure.ts";
import { fakeGcp } from "./fakes/gcp.ts";
import { fakeKubernetes } from "./fakes/kubernetes.ts";
import { fakeVault } from "./fakes/vault.ts";
import { crlf, pems } from "./pki.ts";
import { combined, issuing, project, root, site } from "./project.ts";

export const [older, current, renewal, early] = [site(200), site(100), site(1), site(-2)];
export const original = crlf(combined(current));
export const reexport = (leaf) => pems(leaf, issuing, root) + leaf.traditionalKeyPem;
export const ERROR_PAGE = "<html><body>502 Bad Gateway</body></html>";
export const skip = (ms) => vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms, shouldAdvanceTime: true });

let count = 0;

/** Starts the servers for one test file. */
export async function inPlaceStores() {
  const servers = {
    aws: await fakeAws(),
    gcp: await fakeGcp(),
    azure: await fakeAzure({ tls: false }),
    vault: await fakeVault(),
    kubernetes: await fakeKubernetes(),
  };
  for (const { env } of Object.values(servers)) Object.assign(process.env, env);
  afterAll(() => Promise.all(Object.values(servers).map(({ stop }) => stop())));
  afterEach(() => {
    vi.useRealTimers();
    for (const server of Object.values(servers)) server.heal();
  });

  return { servers, adopted: (type, ...rest) => adopted(servers, type, ...rest) };
}

/** A secret in place with this value, after the pass that adopts it. `job(value)` writes it and runs a pass. */
async function adopted(servers, type, value = original, { format = "combined", field: named, ...sync } = {}) {
  const server = servers[type];
  const name = `shop${count++}`;
  const field = named ?? (type === "vault" || type === "kubernetes" ? "value" : undefined);
  const secret = `${server ? "cloud" : "store"}:${name}${field ? `#${field}` : ""}`;
  const to = [{ secret, format, adopt: true, allowRaces: true }];
  const shop = project({ from: secret, to, ...sync }, {}, server ? { cloud: server.config } : {});
  const put = (text) => (server ? server.put(name, text) : shop.put({ [`store/${name}`]: text }));
  async function pass(...flags) {
    const { status, events } = await shop.sync(...flags);
    const lines = events().filter(({ event }) => event !== "pass" && event !== "warning");
    return { status, lines, summary: lines.map(({ code, reason }) => code ?? reason) };
  }
  put(value);
  expect(await pass()).toMatchObject({ status: 0, lines: [] });
  return {
    ...shop,
    server,
    name,
    put,
    pass,
    value: () => (server ? server.current(name) : shop.read(`store/${name}`)),
    job: (text) => {
      put(text);
      return pass();
    },
  };
}
