import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { loadConfig } from "../../src/config/load.ts";
import { configSchema } from "../../src/config/schema.ts";
import { scratch } from "../support/cli.ts";
import { inProcess } from "../support/project.ts";

const STORES = `stores:
  drops: { type: file, root: drops }
  gcp: { type: gcp, project: acme, endpoint: "http://127.0.0.1:9" }
  bucket: { type: s3, bucket: drops, endpoint: "http://127.0.0.1:9" }
syncs:
`;
/** A config whose one sync has its name on line 6, `from` on 7, `to` on 8, and any further key on 9. */
const config = ({ name = "shop", from = "drops:shop", to = "{ secret: gcp:shop }", more = "" } = {}) =>
  `${STORES}  - name: ${name}\n    from: ${from}\n    to: [${to}]\n    ${more}\n`;
const saved = (text) => join(scratch({ "c.yaml": text }), "c.yaml");
const validate = (text) => inProcess("validate", "-c", saved(text));

async function problemsOf(text) {
  const { status, stdout, stderr } = await validate(text);
  expect([status, stdout]).toEqual([2, ""]);
  return stderr
    .trimEnd()
    .split("\n")
    .map((line) => line.replace(/^.*c\.yaml, /, ""));
}

test("a valid config is counted, and its paths start at its own folder", async () => {
  expect(await validate(config())).toMatchObject({ status: 0, stdout: expect.stringContaining("3 stores, 1 sync.") });
  const file = saved(config());
  expect(JSON.parse((await loadConfig(file)).stores.get("drops").settings)).toMatchObject({
    root: join(file, "../drops"),
    settleSeconds: 2,
  });
});

test("a config is read in UTF-16, with any line ends, and with anchors", async () => {
  expect((await validate(Buffer.from(`\ufeff${config().replaceAll("\n", "\r\n")}`, "utf16le"))).status).toBe(0);
  expect((await validate(config().replaceAll("\n", "\r"))).status).toBe(0);
  const anchored = config({ to: "&first { secret: gcp:a, format: chain }, { <<: *first, secret: gcp:b }" });
  expect((await loadConfig(saved(anchored))).syncs[0].to[1].slots).toMatchObject([{ format: { name: "chain" } }]);
});

const PATTERN = { name: "s-{name}", from: "drops:{name}", to: '{ secret: "gcp:{name}" }' };

test.each([
  [{ more: "pasword: env:A" }, 'line 9: syncs[0].pasword: unknown key. Did you mean "passwords"?'],
  [{ more: "kind: bundel" }, 'line 9: syncs[0].kind: unknown value. Did you mean "bundle"?'],
  [{ more: "allow: [malformed]" }, "line 9: syncs[0].allow[0]: unknown value. Choose from: expired,"],
  [{ more: "paused: yes" }, "line 9: syncs[0].paused: must be true or false."],
  [{ more: "dropExpired: true" }, "line 9: syncs[0].dropExpired: applies to kind bundle only."],
  [{ more: "name: again" }, "line 9: not valid YAML: this key is given twice."],
  [{ name: "2024" }, "line 6: syncs[0].name: must be text. Put it in quotes."],
  [{ from: "drop:shop" }, 'line 7: syncs[0].from[0]: no store is named "drop". Did you mean "drops"?'],
  [{ from: "shop" }, "line 7: syncs[0].from[0]: must be STORE:NAME"],
  [{ from: "drops:a/../../b" }, "line 7: syncs[0].from[0]: must be a path within the root"],
  [{ from: "[]" }, "line 7: syncs[0].from: must not be empty."],
  [{ to: "{ format: json }" }, "line 8: syncs[0].to[0].secret: is missing."],
  [
    { to: "{ secret: gcp:a, includeroot: true }" },
    'line 8: syncs[0].to[0].includeroot: unknown key. Did you mean "includeRoot"?',
  ],
  [{ to: "{ secret: gcp:a, format: bundle }" }, "line 8: syncs[0].to[0].format: is no format of kind certificate."],
  [
    { to: "{ secret: gcp:a, format: chain, password: env:A }" },
    "line 8: syncs[0].to[0].password: applies to a keystore",
  ],
  [{ to: "{ secret: drops:a, format: json, fields: { a: json } }" }, "line 8: syncs[0].to[0].fields: cannot go with"],
  [{ to: "{ secret: bucket:a }" }, "line 8: syncs[0].to[0].secret: an S3 store is a source only."],
  [{ to: "{ secret: drops:./shop/out }" }, "line 8: syncs[0].to[0].secret: lies inside its own source folder"],
  [
    { to: "{ secret: gcp:a }, { secret: gcp:a }" },
    "line 8: syncs[0].to[1].secret: is a destination of this sync already.",
  ],
  [{ to: "{ secret: gcp:a, fields: { a: json } }" }, "line 8: syncs[0].to[0].secret: gcp has no compare-and-swap"],
  [{ from: "gcp:shop" }, "line 8: syncs[0].to[0].secret: gcp has no compare-and-swap"],
  [{ to: "{ secret: gcp:tls/shop }" }, "line 8: syncs[0].to[0].secret: unstorable:"],
  [{ to: PATTERN.to }, "line 7: syncs[0].from: the name of the first source must hold {name}"],
  [{ ...PATTERN, name: "s-{site}" }, "line 7: syncs[0].from: the name of the first source must hold {site}"],
  [{ name: "s-{ name }" }, "line 6: syncs[0]: a placeholder is a word in braces"],
  [{ more: "optional: true" }, "line 9: syncs[0].optional: applies to a pattern only"],
  [{ from: "gcp:tls/shop" }, "line 7: syncs[0].from[0]: source_missing: the store cannot have this name."],
  [{ more: "trust: gcp:a.pem" }, "line 9: syncs[0].trust[0]: source_missing: the store cannot have this name."],
  [{ ...PATTERN, name: "s" }, "line 6: syncs[0].name: must hold {name}"],
  [{ ...PATTERN, to: "{ secret: gcp:a }" }, "line 8: syncs[0].to[0].secret: must hold {name}"],
  [{ ...PATTERN, to: '{ secret: "gcp:tls/{name}" }' }, "line 8: syncs[0].to[0].secret: unstorable:"],
  [{ ...PATTERN, to: "{ secret: gcp:{name} }" }, "quote a value that contains {name}"],
])("%j is reported", async (parts, expected) => {
  expect(await problemsOf(config(parts))).toEqual([expect.stringContaining(expected)]);
});

test("allowRaces accepts sharing a secret", async () => {
  expect((await validate(config({ from: "gcp:shop", to: "{ secret: gcp:shop, allowRaces: true }" }))).status).toBe(0);
});

test("all problems are reported at once, in the file's order", async () => {
  const text = `${config({ more: "selct: a" }).replace("type: file", "type: files")}shedule: x\n`;
  expect(await problemsOf(text)).toEqual([
    'line 2: stores.drops.type: unknown value. Did you mean "file"?',
    'line 9: syncs[0].selct: unknown key. Did you mean "select"?',
    'line 10: shedule: unknown key. Did you mean "schedule"?',
  ]);
});

test("plain syncs that collide, or share a name, are reported", async () => {
  const second = (name) => `${config()}  - { name: ${name}, from: drops:b, to: [{ secret: gcp:shop }] }\n`;
  expect(await problemsOf(second("b"))).toEqual([
    expect.stringMatching(/^line 8: .* name_collision/),
    expect.stringMatching(/^line 10: .* name_collision/),
  ]);
  expect(await problemsOf(second("shop"))).toEqual(["line 10: syncs[1].name: another sync has this name."]);
});

test.each([
  "passwords: [hunter2]",
  "passwords: [hunter2:x]",
  "passwords: { hunter2 }",
  "passwords: *hunter2",
  "passwords: !hunter2",
  "passwords: |hunter2",
  'passwords: "a"hunter2',
  "passwords: [{ [hunter2]: x }]",
  "paused: hunter2",
  "kind: hunter2",
])("a password in `%s` is not repeated", async (more) => {
  const warn = vi.spyOn(process, "emitWarning");
  expect(JSON.stringify([await problemsOf(config({ more })), warn.mock.calls])).not.toContain("hunter2");
  warn.mockRestore();
});

test("a config that is empty or missing is wrong usage", async () => {
  expect(await problemsOf("")).toEqual(["line 1: the config: must be a map of keys."]);
  expect(await inProcess("sync", "-c", "missing.yaml")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("no such file"),
  });
});

test("the JSON Schema is current: `npm run schema` writes it", () => {
  const committed = JSON.parse(readFileSync("config/certcanon.schema.json", "utf8"));
  expect(committed).toEqual(z.toJSONSchema(configSchema, { io: "input", target: "draft-7" }));
});

test.each([
  ["brackets", "[".repeat(1_000_000), "line 1: the config is nested over 32 deep"],
  ["nested lists", `a: 1\nb:\n  ${"- ".repeat(1000)}`, "line 3: the config is nested over 32 deep"],
  ["bytes", "#".repeat(4 * 2 ** 20 + 1), "the config is over 4 MiB"],
  ["tokens", `[${"a, ".repeat(200_000)}]`, "the config has over 600000 YAML tokens"],
])("a config of too many %s is refused", async (_, text, message) => {
  expect(await validate(text)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
});

test("a no-break space that breaks the YAML is named", async () => {
  const pasted = config().replace("from: ", "from:\u00a0");
  expect(await problemsOf(pasted)).toEqual([expect.stringContaining("line 7 has a no-break space")]);
});
