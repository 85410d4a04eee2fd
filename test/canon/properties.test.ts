import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalize } from "../../src/canon/canonical.ts";
import { render } from "../../src/formats/render.ts";
import {
  armor,
  authority,
  bundleFormat,
  crlf,
  issue,
  jsonFormat,
  newKey,
  request,
  rsaVariant,
} from "../support/pki.ts";
import { materialOf } from "./support.ts";

const root = authority("Root");
const oldRoot = authority("Old Root");
const cross = authority("Root", oldRoot, { key: root.key });
const issuing = authority("Issuing", root);
const reissued = authority("Issuing", root, { key: issuing.key, days: [-500, 3500] });
const namesake = authority("Issuing", root, { days: [-5, 5000] });
const authorities = [root, oldRoot, cross, issuing, reissued, namesake];
const lastYear = issue("www.example.test", issuing, { days: [-350, 15] });
const leaves = ["rsa", "p256", "p521", "ed25519"].map((kind) =>
  issue("www.example.test", issuing, { key: newKey(kind) }),
);

const certificateBlock = ({ der }) => ["CERTIFICATE", der];

function keyBlocks({ key }) {
  const der = (key, type) => key.export({ type, format: "der" });
  const others = {
    rsa: () => [
      ["RSA PRIVATE KEY", der(key, "pkcs1")],
      ["PRIVATE KEY", der(rsaVariant(key, { canonical: false }), "pkcs8")],
    ],
    ec: () => [["EC PRIVATE KEY", der(key, "sec1")]],
    ed25519: () => [],
  };
  return [["PRIVATE KEY", der(key, "pkcs8")], ...others[key.asymmetricKeyType]()];
}

const SAVINGS = [
  (text) => text,
  crlf,
  (text) => `\ufeff${text}`,
  (text) => Buffer.from(`\ufeff${crlf(text)}`, "utf16le"),
  (text) => text.trimEnd(),
  (text) => text.replace(/^/gm, "  "),
  (text) => text.replaceAll("\n", " "),
  (text) => text.replaceAll("\n", "\\n"),
  (text) => Buffer.from(text).toString("base64"),
  (text) => JSON.stringify({ value: text }),
];

/** The blocks, some twice, in any order, spread over files that are each saved in some way. */
function messyFiles(blocks) {
  const placing = fc.record({
    file: fc.nat(3),
    width: fc.constantFrom(64, 76, 48, 4096),
    after: fc.constantFrom("", "\n", "# a comment\n"),
  });
  return fc
    .subarray(blocks, { maxLength: Math.min(2, blocks.length) })
    .map((repeats) => [...blocks, ...repeats])
    .chain((all) =>
      fc.tuple(
        fc.shuffledSubarray(all, { minLength: all.length }),
        fc.tuple(...all.map(() => placing)),
        fc.array(fc.constantFrom("der", ...SAVINGS), { minLength: 4, maxLength: 4 }),
      ),
    )
    .map(([shuffled, placings, savings]) =>
      savings.flatMap((save, file) => {
        const own = shuffled
          .map(([label, der], at) => ({ label, der, ...placings[at] }))
          .filter((one) => one.file === file);
        if (save === "der" || !own.length) return own.map(({ der }) => der);
        return [save(own.map(({ label, der, width, after }) => armor(label, der, width) + after).join(""))];
      }),
    );
}

const siteDrops = fc.oneof(
  ...leaves.map((leaf) =>
    fc
      .constantFrom(...keyBlocks(leaf))
      .chain((key) =>
        messyFiles([...[leaf, lastYear, ...authorities].map(certificateBlock), key, keyBlocks(lastYear)[0]]),
      )
      .map((files) => ({ leaf, files })),
  ),
);

async function normalized(files, kind, format, options = {}) {
  return render(canonicalize(await materialOf(...files), { kind, now: Date.now() }), format, options);
}

test("any encoding and order of a site's material gives the same bytes", async () => {
  await fc.assert(
    fc.asyncProperty(siteDrops, async ({ leaf, files }) => {
      expect(`${await normalized(files, "certificate", "json")}`).toBe(jsonFormat(leaf, reissued, cross));
    }),
  );
});

test("output that is fed back in is unchanged", async () => {
  const formats = fc.constantFrom("json", "certificate", "fullchain", "combined", "pfx");
  const options = fc.record({
    includeRoot: fc.boolean(),
    keyEncoding: fc.constantFrom("pkcs8", "traditional"),
    encryption: fc.constantFrom("3des", "aes256"),
    binary: fc.boolean(),
  });
  await fc.assert(
    fc.asyncProperty(siteDrops, formats, options, async ({ files }, format, options) => {
      const once = await normalized(files, "certificate", format, options);
      expect((await normalized([once], "certificate", format, options)).equals(once)).toBe(true);
    }),
    { numRuns: 40 },
  );
});

test("any encoding and order of a bundle gives the same bytes, which stay when fed back in", async () => {
  const drops = fc
    .subarray(authorities, { minLength: 1 })
    .chain((chosen) => fc.tuple(fc.constant(chosen), messyFiles(chosen.map(certificateBlock))));
  await fc.assert(
    fc.asyncProperty(drops, async ([chosen, files]) => {
      const once = await normalized(files, "bundle", "bundle");
      expect(`${once}`).toBe(bundleFormat(...chosen));
      expect(await normalized([once], "bundle", "bundle")).toEqual(once);
    }),
  );
});

test("any encoding and order of a request's signed copies gives the same bytes", async () => {
  const first = request("node1.example.test");
  const copies = [first, request("node1.example.test", first.key)].sort((a, b) => a.der.compare(b.der));
  await fc.assert(
    fc.asyncProperty(messyFiles(copies.map(({ der }) => ["NEW CERTIFICATE REQUEST", der])), async (files) => {
      expect(`${await normalized(files, "csr", "csr")}`).toBe(copies[0].pem);
    }),
    { numRuns: 40 },
  );
});
