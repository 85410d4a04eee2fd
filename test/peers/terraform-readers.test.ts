// What the readers make of each layout. Their shared modules need no provider, so one run covers many secrets.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { certcanon, scratch } from "../support/cli.ts";
import { crlf, jsonFormat, pems } from "../support/pki.ts";
import { asDrop, issuing, leaf, messyExport, policy, renewal } from "./terraform/site.ts";
import { workspace } from "./terraform/workspace.ts";

const base64 = (text) => Buffer.from(text).toString("base64");
const chain = pems(issuing, policy);
const fullchain = leaf.pem + chain;
const parts = { certificate: leaf.pem, chain, fullchain, private_key: leaf.keyPem };
const json = JSON.stringify;

/** Each layout's inputs, and the outputs that differ from `parts`. */
const LAYOUTS = {
  json: { value: jsonFormat(leaf, issuing, policy) },
  combined: { value: fullchain + leaf.keyPem, format: "combined" },
  base64: { value: base64(fullchain + leaf.keyPem), format: "combined", encoding: "base64" },
  "other keys": {
    value: json({ "tls.crt": fullchain, "tls.key": leaf.keyPem, owner: "web" }),
    fields: { "tls.crt": "fullchain", "tls.key": "private_key" },
  },
  "pointers and base64 fields": {
    value: json({ sites: [{ "a/b~": { crt: base64(fullchain).replace(/.{76}/g, "$&\r\n"), key: leaf.keyPem } }] }),
    fields: {
      "/sites/0/a~1b~0/crt": { format: "fullchain", encoding: "base64" },
      "/sites/0/a~1b~0/key": "private_key",
    },
  },
  "a top-level key that looks like a pointer": {
    value: json({ "/tls/pem": fullchain + leaf.keyPem, tls: { pem: renewal.pem + renewal.keyPem } }),
    fields: { "/tls/pem": "combined" },
  },
  "a key inside a public field": {
    value: json({ crt: fullchain + leaf.keyPem, key: leaf.keyPem }),
    fields: { crt: "fullchain", key: "private_key" },
  },
  "adopted bytes": {
    value: json({ crt: crlf(leaf.pem).trim(), ca: crlf(chain), key: crlf(leaf.traditionalKeyPem) }),
    fields: { crt: "certificate", ca: "chain", key: "private_key" },
    differs: {
      certificate: crlf(leaf.pem).trim(),
      chain: crlf(chain),
      fullchain: `${crlf(leaf.pem).trim()}\n${crlf(chain)}`,
      private_key: crlf(leaf.traditionalKeyPem),
    },
  },
};

const forEachSecret = (module, inputs) => `
  locals { secrets = jsondecode(file("secrets.json")) }
  module "secret" {
    for_each = toset(keys(local.secrets))
    source   = "../modules/internal/${module}"
    name     = each.key
    value    = sensitive(local.secrets[each.key].value)
    format   = try(local.secrets[each.key].format, "json")
    encoding = try(local.secrets[each.key].encoding, null)
    fields   = try(local.secrets[each.key].fields, null)
    ${inputs}
  }`;

const READER = `${forEachSecret("parts", "")}
  output "secret" {
    value     = module.secret
    sensitive = true
  }`;

// A provisioner is the one built-in thing that takes an ephemeral value.
const KEY_READER = `${forEachSecret(
  "key",
  `public = {
    value       = try(local.secrets[each.key].public, file("leaf.pem"))
    certificate = file("leaf.pem")
  }`,
)}
  resource "terraform_data" "consumer" {
    for_each = toset(keys(local.secrets))
    provisioner "local-exec" {
      command     = "printf %s \\"$KEY\\" > \\"$NAME.key\\""
      environment = { KEY = module.secret[each.key].private_key, NAME = each.key }
    }
  }`;

const reading = (main, secrets, program = "terraform") =>
  workspace("reader", { program, files: { "main.tf": main, "secrets.json": json(secrets), "leaf.pem": leaf.pem } });

async function outputsOf(secrets, program = undefined) {
  const space = await reading(READER, secrets, program);
  await space.apply();
  return JSON.parse(await space.terraform("output", "-json", "secret"));
}

/** The errors of a plan, with Terraform's line wrapping undone. */
async function errorsOf(main, secrets) {
  const { status, stdout, stderr } = await (await reading(main, secrets)).attempt("plan");
  expect(status).toBe(1);
  expect(stdout + stderr).not.toContain(leaf.keyPem.split("\n")[2]);
  return stderr.replace(/\s+/g, " ");
}

test.each(["terraform", "tofu"])(
  "%s finds the parts in each layout, and the same key when it is ephemeral",
  async (program) => {
    const outputs = await outputsOf(LAYOUTS, program);
    const keys = await reading(KEY_READER, LAYOUTS, program);
    await keys.apply();
    for (const [name, { differs }] of Object.entries(LAYOUTS)) {
      const expected = { ...parts, ...differs };
      expect(outputs[name], name).toMatchObject(expected);
      expect(keys.read(`${name}.key`), name).toBe(expected.private_key);
    }
  },
);

test("a reader takes the very fields with which certcanon wrote a secret", async () => {
  const fields = { "/tls/crt": { format: "fullchain", encoding: "base64" }, "tls.key": "private_key" };
  const config = {
    stores: { files: { type: "file", root: ".", settleSeconds: 0 } },
    syncs: [{ name: "shop", from: ["files:drops/shop"], to: [{ secret: "files:shop.json", fields }] }],
  };
  const folder = scratch({ ...asDrop(messyExport(leaf)), "certcanon.yaml": json(config) });
  const { status, stdout } = await certcanon(["sync", "-c", join(folder, "certcanon.yaml")]);
  expect(status, stdout).toBe(0);

  const { shop } = await outputsOf({ shop: { value: readFileSync(join(folder, "shop.json"), "utf8"), fields } });
  expect(shop).toMatchObject(parts);
});

test("a secret gives only the parts that it has, and a field of any format", async () => {
  const outputs = await outputsOf({
    public: { value: fullchain, format: "fullchain" },
    lone: { value: jsonFormat(leaf) },
    bundle: { value: chain, format: "bundle" },
    pfx: { value: json({ tls: { pfx: "MIIK" } }), fields: { "/tls/pfx": "pfx" } },
  });
  expect(outputs.public).toMatchObject({ ...parts, private_key: null });
  expect(outputs.lone).toMatchObject({ chain: "", fullchain: leaf.pem });
  expect(outputs.bundle).toMatchObject({ certificate: null, chain: null, fullchain: null, private_key: null });
  expect(outputs.pfx.fields).toEqual({ "/tls/pfx": "MIIK" });
});

test("with fields, the suffix follows those fields and no other", async () => {
  const secret = (site, owner) => ({ value: json({ crt: site.pem, owner }), fields: { crt: "certificate" } });
  const { first, edited, rotated } = await outputsOf({
    first: secret(leaf, "web"),
    edited: secret(leaf, "shop"),
    rotated: secret(renewal, "web"),
  });
  expect(edited.suffix).toBe(first.suffix);
  expect(rotated.suffix).not.toBe(first.suffix);
});

test("a reader names the cause when the secret and its inputs disagree, and shows no key", async () => {
  const value = json({ key: leaf.keyPem, tls: { crt: leaf.pem } });
  const errors = await errorsOf(READER, {
    pem: { value: leaf.keyPem },
    absent: { value, fields: { "tls.crt": "certificate", "/key/deeper": "private_key" } },
    object: { value, fields: { tls: "certificate" } },
    plain: { value, fields: { key: { format: "private_key", encoding: "base64" } } },
  });
  expect(errors).toContain("The secret pem is not in certcanon's json format");
  expect(errors).toContain('The secret absent has no text in the given encoding at ["/key/deeper","tls.crt"]');
  expect(errors).toContain('The secret object has no text in the given encoding at ["tls"]');
  expect(errors).toContain('The secret plain has no text in the given encoding at ["key"]');
});

test("a reader refuses fields that it cannot follow", async () => {
  const errors = await errorsOf(READER, {
    deep: { value: "{}", fields: { "/1/2/3/4/5/6/7": "certificate" } },
    shapeless: { value: "{}", fields: { crt: { encoding: "base64" } } },
    hex: { value: "{}", fields: { crt: { format: "certificate", encoding: "hex" } } },
  });
  expect(errors).toContain("six levels deep at most");
  expect(errors).toContain("Give each key of fields a format");
  expect(errors).toContain("The only encoding that a field takes is base64");
});

test("a keyless reader gives no key that it cannot tie to the planned certificate", async () => {
  const errors = await errorsOf(KEY_READER, {
    rotated: { value: jsonFormat(renewal, issuing) },
    lone: { value: leaf.keyPem, format: "private_key" },
  });
  expect(errors).toContain("The secret rotated contains another certificate than public_secret");
  expect(errors).toContain("The secret lone must contain both a certificate and its key");
});

test("a keyless reader refuses a public secret that contains a key", async () => {
  const errors = await errorsOf(KEY_READER, { shop: { ...LAYOUTS.json, public: LAYOUTS.json.value } });
  expect(errors).toContain("public_secret must name a secret of format fullchain, with no key in it");
});
