import { expect, test } from "vitest";
import { parse } from "yaml";
import { pems } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const [current, renewal] = [site(100), site(1)];
const base64 = (text) => Buffer.from(text).toString("base64");

test.each([
  ["PEM", combined(current), { format: "combined" }],
  ["PEM in base64", base64(pems(current, issuing)), { format: "fullchain", encoding: "base64" }],
  [
    "nested JSON",
    JSON.stringify({ tls: { crt: pems(current, issuing) }, key: base64(current.keyPem), port: 443 }),
    { fields: { "/tls/crt": "fullchain", key: { format: "private_key", encoding: "base64" } } },
  ],
  [
    "JSON of somebody else",
    '{"user":"admin"}',
    { fields: { certificate: "certificate", chain: "chain", private_key: "private_key" } },
  ],
])("the refusal to replace %s proposes settings that the next pass accepts", async (_what, stored, expected) => {
  const shop = project({}, { "store/shop": stored }).drop(combined(renewal));
  const [, proposal] = (await shop.refuses("foreign_content")).match(/right secret, (.+) would fit/);
  const settings = parse(proposal.replaceAll("` and `", "\n").replaceAll("`", ""));
  expect(settings).toEqual(expected);
  await shop.configure({ to: [{ secret: "store:shop", ...settings }] }).writes();
});

test("no settings are proposed for a secret that no format would keep", async () => {
  const shop = project({}, { "store/shop": "a password" }).drop(combined(renewal));
  expect(await shop.refuses("foreign_content")).toContain("Check the secret's name");
});
