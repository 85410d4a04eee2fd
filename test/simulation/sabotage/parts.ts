// What the flaws are made of: stores and configs that misbehave in one way each.
import { CHAIN_RECORD } from "../../../src/stores/certificates/chain-record.ts";
import { RENEWALS } from "../material.ts";
import { ACM, SecretsManager } from "../runtime/aws-sdk.ts";

/** Replaces every store's write by `write(store, name, request)`. */
export const withWrite = (write) => (store) => ({ ...store, write: (name, request) => write(store, name, request) });

/** Replaces some methods of the accepted marks by those that `replace(marks)` gives. */
export const withMarks = (replace) => (store) => {
  const { accepted } = store.marks;
  return { ...store, marks: { ...store.marks, accepted: { ...accepted, ...replace(accepted) } } };
};

export const withSync = (name, options) => (config) => ({
  ...config,
  syncs: config.syncs.map((sync) => (sync.name === name ? { ...sync, ...options } : sync)),
});

export const withValue = (mark, value) => mark && { ...mark, value };

export const without = (store, method) => ({ ...store, changes: { ...store.changes, [method]: undefined } });

/** On AWS, replaces a version with a plain put under `tokenOf(value)`. */
export const plainPut = (tokenOf) => (store, type, world) => ({
  ...store,
  write(name, request) {
    if (type !== "aws" || request.base.state === "absent") return store.write(name, request);
    const put = { SecretId: name, SecretString: `${request.content}`, ClientRequestToken: tokenOf(request.content) };
    return SecretsManager(world.servers.aws.config)
      .putSecretValue(put)
      .then(
        ({ VersionId }) => ({ outcome: "written", version: VersionId }),
        () => ({ outcome: "unknown" }),
      );
  },
});

/** After a conflict, sends the same value again over whatever is there now. */
export const blindWrite = withWrite(async (store, name, request) => {
  const result = await store.write(name, request);
  return result.outcome === "conflict" ? store.write(name, { ...request, base: await store.read(name) }) : result;
});

/** Gives a source's first content for ever, under each of its later versions. */
export function cachedSource(store) {
  const contents = new Map();
  async function read(name) {
    const snapshot = await store.read(name);
    if (!name.startsWith("in-") || snapshot.state !== "present") return snapshot;
    if (!contents.has(name)) contents.set(name, snapshot.content);
    return { ...snapshot, content: contents.get(name) };
  }
  return { ...store, read };
}

/** Imports the first renewal under this name, and leaves it to a read to tell what became of it. */
export async function plainImport(world, name) {
  const { certificate, chain, private_key } = RENEWALS[0].formats;
  const [Certificate, CertificateChain, PrivateKey] = [certificate, chain, private_key].map((pem) => Buffer.from(pem));
  const input = { Certificate, CertificateChain, PrivateKey, Tags: [{ Key: "certcanon:name", Value: name }] };
  await Promise.allSettled([ACM(world.servers.acm.config).importCertificate(input)]);
  return { outcome: "unknown" };
}

/** Goes by its last read of the first destination, until it writes that itself. */
export function cachedCertificate(store) {
  const reads = new Map();
  return {
    ...store,
    changes: undefined,
    async read(name) {
      if (name !== "out0-shop" || !reads.has(name)) reads.set(name, await store.read(name));
      return reads.get(name);
    },
    write: (name, request) => store.write(name, request).finally(() => reads.delete(name)),
  };
}

export function withoutChainRecord(store) {
  async function read(name) {
    const snapshot = await store.read(name);
    snapshot.content?.set(CHAIN_RECORD, { bytes: Buffer.from("another chain") });
    return snapshot;
  }
  return { ...store, read };
}

export function withBlankLine(snapshot, name) {
  if (name !== "request" || snapshot.state !== "present") return snapshot;
  return { ...snapshot, content: Buffer.concat([snapshot.content, Buffer.from("\n")]) };
}

export const withoutHistory = withMarks(() => ({ readSince: async () => [] }));

export const silentAboutRaces = withWrite(async (store, name, request) => ({
  ...(await store.write(name, request)),
  overtaken: [],
}));
