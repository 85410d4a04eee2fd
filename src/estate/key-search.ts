// `scan --key`: finds every readable version of every secret that contains a key.
import type { Reference } from "../config/references.ts";
import { toFault } from "../model/fault.ts";
import type { Certificate, Material } from "../model/material.ts";
import { isoTime } from "../model/text.ts";
import type { Store, VersionInfo } from "../stores/store.ts";
import { withKeysOfCertificates } from "../sync/denied-keys.ts";
import { findTraces } from "./key-traces.ts";
import type { PasswordFinder } from "./passwords.ts";
import { type Secret, surveySnapshot } from "./secrets.ts";

/** `scan --key --json` prints these as they are. */
export interface KeyVersion {
  version: string;
  current: boolean;
  writtenAt: string | null;
  /** False where the version has only a certificate or a request for the key. */
  hasPrivateKey: boolean;
}

type About = Pick<KeyVersion, "current" | "writtenAt">;

const CURRENT: About = { current: true, writtenAt: null };

/** A version that may contain the key, but could not be searched. */
export interface Unsearched {
  code: "unreadable" | "locked";
  reason: string;
}

export interface KeyCopies {
  reference: Reference;
  versions: KeyVersion[];
  unsearched: Unsearched[];
}

/** Only hashes are kept of a version, so that a search of a large store needs little memory. */
interface SearchedVersion extends Omit<KeyVersion, "hasPrivateKey"> {
  keys: string[];
  privateKeys: string[];
}

interface SearchedSecret extends Omit<KeyCopies, "versions"> {
  versions: SearchedVersion[];
}

export const keyHashesIn = ({ certificates, keys, requests }: Material): string[] =>
  [...certificates, ...keys, ...requests].map(({ spkiSha256 }) => spkiSha256);

/** Of a version that cannot be read. Undefined if it is destroyed already. */
function howToDestroy({ isRemovable, destroyAt }: VersionInfo, { title, traits }: Reference["store"]) {
  if (destroyAt !== undefined) return `${title} destroys it at ${isoTime(destroyAt)}, so search again then`;
  if (isRemovable) return "Destroy it in the store or, if a sync writes this secret, with `prune --denied --force`";
  if (traits.removal !== "disabled") return undefined;
  return `Enable it and search again, or delete and purge the secret, since ${title} cannot destroy one version`;
}

export class KeySearch {
  readonly #hashes: ReadonlySet<string>;
  readonly #finder: PasswordFinder;
  readonly #secrets: SearchedSecret[] = [];
  readonly #namedCertificates: Certificate[] = [];

  constructor(hashes: ReadonlySet<string>, finder: PasswordFinder) {
    this.#hashes = hashes;
    this.#finder = finder;
  }

  /** The keys of the certificates that were named by their own hash. Complete once every secret was visited. */
  get keysOfCertificates(): string[] {
    return [...new Set(this.#namedCertificates.map(({ spkiSha256 }) => spkiSha256))];
  }

  readonly visit = async (store: Store, reference: Reference, current: Secret | undefined): Promise<void> => {
    const secret: SearchedSecret = { reference, versions: [], unsearched: [] };
    this.#secrets.push(secret);
    try {
      if (store.versions) await this.#searchVersions(store, secret, current);
      else if (current) await this.#record(secret, current, CURRENT);
    } catch (error) {
      if (current && !secret.versions.length) await this.#record(secret, current, CURRENT);
      const reason = `its earlier versions could not be searched: ${toFault(error).message}`;
      secret.unsearched.push({ code: "unreadable", reason });
    }
  };

  /** The secrets that contain the key or could not be searched in full. */
  copies(): KeyCopies[] {
    const wanted = withKeysOfCertificates(this.#hashes, this.#namedCertificates);
    const hasWanted = (hashes: string[]) => hashes.some((hash) => wanted.has(hash));
    const copies = this.#secrets.map(({ versions, ...secret }) => ({
      ...secret,
      versions: versions
        .filter(({ keys }) => hasWanted(keys))
        .map(({ keys, privateKeys, ...version }) => ({ ...version, hasPrivateKey: hasWanted(privateKeys) })),
    }));
    return copies.filter(({ versions, unsearched }) => versions.length > 0 || unsearched.length > 0);
  }

  async #searchVersions(store: Store, secret: SearchedSecret, current: Secret | undefined): Promise<void> {
    const { reference } = secret;
    const infos = (await store.versions?.list(reference.name)) ?? [];
    // A listing can lag behind a write, and a file that a job wrote has no listed version yet.
    if (current && !infos.some(({ version }) => version === current.snapshot.version)) {
      await this.#record(secret, current, CURRENT);
    }
    for (const info of infos) {
      const { version, writtenAt, isCurrent, isReadable } = info;
      const about = { current: isCurrent, writtenAt: writtenAt === undefined ? null : isoTime(writtenAt) };
      if (version === current?.snapshot.version) {
        await this.#record(secret, current, about);
      } else if (isReadable) {
        await this.#search(secret, store, version, about);
      } else {
        const fix = howToDestroy(info, reference.store);
        const reason = `version ${version} is disabled, deleted or half written, so it was not searched, and it can be brought back. ${fix}.`;
        if (fix) secret.unsearched.push({ code: "unreadable", reason });
      }
    }
  }

  async #search(secret: SearchedSecret, store: Store, version: string, about: About): Promise<void> {
    try {
      const value = await store.versions?.read(secret.reference.name, version);
      if (value)
        await this.#record(secret, await surveySnapshot(secret.reference, { ...value, version }, this.#finder), about);
    } catch (error) {
      secret.unsearched.push({ code: "unreadable", reason: `version ${version}: ${toFault(error).message}` });
    }
  }

  async #record(secret: SearchedSecret, { snapshot, values }: Secret, about: About): Promise<void> {
    const { version } = snapshot;
    let traces = await findTraces(snapshot.content, []);
    if (traces.isLocked) {
      const passwords = await this.#finder.for(secret.reference, snapshot.content);
      traces = await findTraces(snapshot.content, [...passwords.keys()]);
    }
    const materials = [...values.map(({ material }) => material), ...traces.materials];
    const certificates = materials.flatMap(({ certificates }) => certificates);
    this.#namedCertificates.push(...certificates.filter(({ sha256 }) => this.#hashes.has(sha256)));
    const privateKeys = [
      ...materials.flatMap(({ keys }) => keys.map(({ spkiSha256 }) => spkiSha256)),
      ...traces.otherKeys,
    ];
    secret.versions.push({
      version,
      ...about,
      keys: [...materials.flatMap(keyHashesIn), ...traces.otherKeys],
      privateKeys,
    });

    if (traces.isLocked) {
      const reason = `no password opens version ${version}, so it may contain the key. Give one with --password-env or --password-from.`;
      secret.unsearched.push({ code: "locked", reason });
    } else if (traces.hidden) {
      const reason = `version ${version} contains ${traces.hidden}, so it may contain the key. Check it yourself.`;
      secret.unsearched.push({ code: "unreadable", reason });
    }
  }
}
