import { afterAll, beforeEach, expect, test } from "vitest";
import { fakeGcpCertificates } from "../../support/fakes/gcp-certificates.ts";
import { combined, site } from "../../support/project.ts";
import { certificateContract } from "./contract.ts";
import { FORCE, served, serviceProject } from "./tools.ts";

const manager = await fakeGcpCertificates();
afterAll(manager.stop);
beforeEach(() => manager.reset());

const [current, renewed] = [site(20), site(10)];

certificateContract(manager, { read: "certificatemanager.certs.get", write: "certificatemanager.certs.update" });

test("a managed certificate is refused before the call", async () => {
  manager.put("shop", served(current));
  manager.secrets.get("shop").managed = true;
  const shop = serviceProject(manager).drop(combined(renewed));
  expect(await shop.refuses("consumer_would_reject", ...FORCE)).toContain("self-managed");
});

test("a new certificate gets the store's scope", async () => {
  const shop = serviceProject(manager, {}, { create: { scope: "ALL_REGIONS" } });
  await shop.drop(combined(current)).writes();
  expect(manager.secrets.get("shop").scope).toBe("ALL_REGIONS");
});

test.each([0, 4])("an import is written only once its operation has ended, after %i looks", async (looks) => {
  manager.pollsNeeded = looks;
  await serviceProject(manager).drop(combined(current)).writes();
  expect(manager.count("GetOperation")).toBe(looks);
  expect(manager.current("shop")).toEqual(served(current));
});

test("an operation that does not end fails at its deadline, and is not started again", async () => {
  manager.pollsNeeded = Infinity;
  const shop = serviceProject(manager).drop(combined(current));
  const { events } = await shop.sync();
  expect(events("failed")[0].msg).toContain("has not ended within 60 s");
  expect(manager.writes()).toHaveLength(1);
  manager.endOperations();
  await shop.idles();
});

test("an operation that fails is no write, and its words are not passed on", async () => {
  manager.operationError = "INVALID_ARGUMENT";
  const { events, stdout } = await serviceProject(manager).drop(combined(current)).sync();
  expect(events("failed")[0].msg).toContain("INVALID_ARGUMENT");
  expect(events("written")).toEqual([]);
  expect(stdout).not.toContain("PRIVATE KEY");
});

test("an idle pass only lists, and reads each certificate if it may not", async () => {
  const shop = serviceProject(manager, { name: "{name}", from: ["drops:{name}"], to: [{ secret: "service:{name}" }] });
  for (const name of ["a", "b", "c"]) {
    manager.put(name, served(current));
    shop.put({ [`drops/${name}/site.pem`]: combined(current) });
  }
  await shop.idles();
  expect(manager.calls).toMatchObject([{ operation: "ListCertificates" }]);
  manager.deny("ListCertificates");
  await shop.idles();
  expect(manager.count("GetCertificate")).toBe(3);
});
