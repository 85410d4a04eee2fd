import { afterEach, expect, test, vi } from "vitest";
import { namespaceOf } from "../../src/stores/vault/definition.ts";

afterEach(vi.unstubAllEnvs);

test.each([
  ["team\r", "team"],
  [" team/a\n", "team/a"],
  ["\r", undefined],
])("VAULT_NAMESPACE=%j, as an env file with CRLF gives it, is %j", (value, namespace) => {
  vi.stubEnv("VAULT_NAMESPACE", value);
  expect(namespaceOf({})).toBe(namespace);
});
