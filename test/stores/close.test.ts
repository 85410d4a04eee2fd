import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { expect, onTestFinished, test, vi } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { fakeVault } from "../support/fakes/vault.ts";
import { open } from "./contract.ts";

const FAKES = { aws: fakeAws, gcp: fakeGcp, azure: () => fakeAzure({ tls: false }), vault: fakeVault };

test.each(Object.keys(FAKES))("a closed %s store leaves no connection", async (type) => {
  const server = await FAKES[type]();
  onTestFinished(server.stop);
  const sockets = [];
  const note = ({ socket }) => sockets.push(socket);
  subscribe("net.client.socket", note);
  onTestFinished(() => unsubscribe("net.client.socket", note));
  const live = () => sockets.filter(({ destroyed }) => !destroyed);

  const store = await open(server.config, { resolve: async (reference) => server.env[reference.replace("env:", "")] });
  await store.read("a");
  expect(live()).not.toHaveLength(0);
  await store.close();
  // gRPC says goodbye first. The others would close an idle connection by themselves, so they get no such time.
  if (type === "gcp") await vi.waitUntil(() => live().length === 0, 30_000);
  expect(live()).toHaveLength(0);
});
