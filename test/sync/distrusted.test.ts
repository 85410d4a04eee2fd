// A root that the source marks as rejected is not taken from what is stored either.
import { expect, test } from "vitest";
import { armor, authority, pems, tlv } from "../support/pki.ts";
import { combined, project, root, site } from "../support/project.ts";

const SERVER_AUTH = tlv(6, Buffer.from("2b06010505070301", "hex"));
const rejected = ({ der }) => armor("TRUSTED CERTIFICATE", Buffer.concat([der, tlv(0x30, tlv(0xa0, SERVER_AUTH))]));

test("`overlapHours` does not keep it", async () => {
  const bad = authority("Bad Root");
  const shop = project({ kind: "bundle", overlapHours: 5 });
  await shop.drop(pems(root, bad)).writes();
  await shop.drop(root.pem + rejected(bad)).writes();
  expect(shop.read()).toBe(root.pem);
});

test("`includeRoot` does not reuse it for a renewal", async () => {
  const shop = project({ to: [{ secret: "store:shop", format: "fullchain", includeRoot: true }] });
  await shop.drop(combined(site(100)) + root.pem).writes();
  await shop.drop(combined(site(1)) + rejected(root)).refuses("chain_incomplete");
});
