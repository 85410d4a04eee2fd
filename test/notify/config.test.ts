import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { label } from "../../src/config/references.ts";
import { inProcess } from "../support/project.ts";
import { drops, EACH, estate, first } from "./estate.ts";

const hook = { type: "webhook", url: "https://hooks.example.test", secret: "env:KEY" };
const run = { type: "terraform", workspace: "ws-1", token: "env:TOKEN" };
const SHOP = [{ name: "shop", from: "drops:shop", to: [{ secret: "out:shop" }] }];
const SITES = [{ name: "site-{name}", from: "drops:{name}", to: [{ secret: "out:sites/{name}" }] }];

test.each([
  [
    { notify: [{ ...hook, syncs: ["shpo"] }], syncs: SHOP },
    'syncs[0]: no sync can have such a name. Did you mean "shop"?',
  ],
  [{ notify: [{ ...run, syncs: "web-*" }], syncs: SHOP }, "notify[0].syncs: no sync can have such a name"],
  [{ notify: [{ ...run, syncs: ["site-a", "shop"] }], syncs: SITES }, "syncs[1]: no sync can have such a name"],
  [{ notify: [{ ...run, syncs: "stie-*" }], syncs: SITES }, 'Did you mean "site-*"?'],
  [{ notify: [{ ...run, syncs: "site-{name}" }], syncs: SITES }, "Write * in place of a placeholder"],
  [{ notify: [{ type: "slak" }] }, 'notify[0].type: unknown value. Did you mean "slack"?'],
  [{ notify: { url: hook.url, secret: hook.secret } }, "must be a list. Write `notify: [{ type: webhook, url: URL"],
  [{ notify: [{ ...run, token: "hunter2" }] }, "notify[0].token: must be env:VARIABLE"],
  [{ notify: [{ ...run, workspace: "shop" }] }, "not its name"],
  [{ notify: [{ ...run, events: ["expiring"] }] }, "notify[0].events[0]"],
  [{ notify: [{ type: "command", run: "systemctl reload nginx" }] }, "notify[0].run: must be a list"],
  [{ notify: [{ ...hook, headers: { "Webhook-Id": "1" } }] }, "sets this header itself"],
  [{ notify: [{ ...hook, headers: { a: "hunter2\r\nb: c" } }] }, "one line"],
  [{ outbox: "out:shop", syncs: SHOP }, 'outbox: sync "shop" reads or writes it'],
  [{ outbox: "drops:shop/outbox", syncs: SHOP }, 'outbox: sync "shop" reads or writes it'],
  [{ outbox: "out:a#b" }, "whole secret"],
  [{ outbox: "out:{name}" }, "must name one secret"],
  [{ outbox: "acm:a", stores: { acm: { type: "acm", region: "us-east-1" } } }, "cannot be kept in"],
])("%j is a config error", async (config, message) => {
  const { status, stderr } = await inProcess("validate", "-c", estate(config).file);
  expect(stderr).toContain(message);
  expect(stderr).not.toContain("hunter2");
  expect(status).toBe(2);
});

const AWS = { type: "aws", region: "us-east-1" };
const CLUSTER = { type: "kubernetes", namespace: "*" };

test.each([
  [["cloud:tls/{name}", "out:{name}"], AWS, "out:.versions/.outbox"],
  [["cloud:tls/{name}"], AWS, "cloud:tls/certcanon-outbox"],
  [["cloud:cert-{name}-pem"], { type: "gcp", project: "example" }, "cloud:cert-certcanon-outbox"],
  [["cloud:web/{name}"], CLUSTER, "cloud:web/certcanon-outbox"],
  [["cloud:*/{name}"], CLUSTER, "cloud (own namespace):certcanon-outbox"],
  [["cloud:{name}"], { ...AWS, create: false }, "(config folder):.versions/.outbox"],
  [["cloud:{name}"], { ...AWS, type: "acm" }, "(config folder):.versions/.outbox"],
])("beside %j in %j, the outbox is %s", async (secrets, cloud, place) => {
  const syncs = [{ ...EACH, to: secrets.map((secret) => ({ secret })) }];
  const { outbox } = await loadConfig(estate({ notify: [hook], stores: { cloud }, syncs }).file);
  expect(label(outbox)).toBe(place);
});

test("a pattern matches no config's default outbox", async () => {
  const files = { ...drops(1), "drops/certcanon-outbox": "{}", "drops/certcanon-outbox-2": "{}" };
  expect(await estate({}, files).pass()).toMatchObject({ written: 1, refused: 0 });
});

test("a pattern neither matches the outbox nor writes over it", async () => {
  const notify = [{ type: "command", run: ["true"] }];
  const inSource = estate({ notify, outbox: "drops:state/outbox" });
  await inSource.pass();
  expect(inSource.read("drops/state/outbox")).toContain("certcanonOutbox");
  expect(await inSource.pass()).toMatchObject({ unchanged: 1, refused: 0 });

  const { lines } = await estate({ notify, outbox: "out:outbox" }, { "drops/outbox/site.pem": first.drop }).pass();
  expect(lines.filter(({ event }) => event === "refused")).toMatchObject([{ code: "name_collision" }]);
});

test("globs that a sync or a pattern's match could fit are valid", async () => {
  const notify = [{ ...hook, syncs: ["shop", "s*", "*-eu", "site-a", "site-a*", "{site-a,site-b}", "!shop"] }];
  const { status, stderr } = await inProcess("validate", "-c", estate({ notify, syncs: [...SHOP, ...SITES] }).file);
  expect(stderr).toBe("");
  expect(status).toBe(0);
});

test("an entry without the list's dash gets one error, which says so", async () => {
  const { stderr } = await inProcess("validate", "-c", estate({ notify: { type: "command", run: ["echo"] } }).file);
  expect(stderr.trim().split("\n")).toEqual([expect.stringContaining('notify: must be a list. Put "- " before')]);
});
