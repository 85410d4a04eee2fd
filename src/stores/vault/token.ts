import { backoffMs } from "../../model/backoff.ts";
import type { StoreContext } from "../store.ts";
import type { VaultOptions } from "./definition.ts";

export interface Login {
  token: string;
  /** Zero if it never expires. */
  seconds: number;
}

/** The token's new time to live. Vault refuses one that is not renewable, or whose policy does not allow it. */
export type Renewal = { seconds: number } | "refused" | "unanswered";

/** The calls on tokens. Only `login` can fail. */
interface TokenCalls {
  login(): Promise<Login>;
  renew(token: string): Promise<Renewal>;
  revoke(token: string): Promise<void>;
}

/** A token, or the attempt to get one, which concurrent calls share. */
interface CachedToken {
  token: Promise<string>;
  until: number;
}

const USED_SHARE_OF_LIFE = 0.8;
/** How long the value of a `token` reference is reused. */
const REFERENCE_SECONDS = 60;
/** A policy that denies a thousand paths must not cause a thousand logins. */
const RELOGIN_PAUSE_MS = 10_000;
/** The life of a token that we were given is unknown until it is renewed. A shorter pass renews it at its end. */
const LONG_PASS_MS = 5000;
const RENEWAL_BACKOFF = { firstMs: 1000, longestMs: 60_000 };
const LONGEST_RENEWAL_GAP_MS = 3_600_000;

/** Keeps a Vault token fresh: from its reference, from a login, or else from VAULT_TOKEN. */
export function tokenKeeper(options: VaultOptions, context: StoreContext, calls: TokenCalls) {
  const logsIn = options.role !== undefined && options.token === undefined;
  const revocations = new Set<Promise<void>>();
  let cached: CachedToken | undefined;
  let nextRelogin = 0;
  /** The token that the timer renews. */
  let inUse = "";
  let hasTriedRenewal = false;
  let timer: NodeJS.Timeout | undefined;

  const usableUntil = (seconds: number) =>
    seconds > 0 ? performance.now() + seconds * 1000 * USED_SHARE_OF_LIFE : Number.POSITIVE_INFINITY;

  function renewIn(ms: number, retries = 0): void {
    timer = setTimeout(renew, Math.min(ms, LONGEST_RENEWAL_GAP_MS), inUse, retries).unref();
  }

  async function renew(token: string, retries: number): Promise<void> {
    const entry = cached;
    hasTriedRenewal = true;
    const renewal = await calls.renew(token);
    if (token !== inUse || renewal === "refused") return;
    if (renewal === "unanswered") return renewIn(backoffMs(RENEWAL_BACKOFF, retries), retries + 1);
    if (logsIn && entry) entry.until = usableUntil(renewal.seconds);
    // Near its maximum life each renewal gives less, and a login takes over.
    renewIn((renewal.seconds * 1000) / 2);
  }

  /** Ends the use of the last token. It is revoked only if it came from our own login. */
  function retire(): void {
    clearTimeout(timer);
    if (logsIn && inUse) {
      const revocation: Promise<void> = calls.revoke(inUse).finally(() => revocations.delete(revocation));
      revocations.add(revocation);
    }
    inUse = "";
  }

  async function obtain(): Promise<Login> {
    if (logsIn) return calls.login();
    const token = options.token ? await context.resolve(options.token) : (process.env.VAULT_TOKEN ?? "");
    return { token: token.trim(), seconds: REFERENCE_SECONDS };
  }

  function startUsing({ token, seconds }: Login): void {
    if (token === inUse) return;
    retire();
    inUse = token;
    if (!token || seconds === 0) return;
    if (logsIn) renewIn((seconds * 1000) / 2);
    else renewIn(context.isDaemon ? 0 : LONG_PASS_MS);
  }

  function current(): Promise<string> {
    if (cached && performance.now() < cached.until) return cached.token;
    const fresh: CachedToken = {
      until: Number.POSITIVE_INFINITY,
      token: obtain().then(
        (login) => {
          fresh.until = usableUntil(login.seconds);
          startUsing(login);
          return login.token;
        },
        (error: unknown) => {
          fresh.until = 0;
          throw error;
        },
      ),
    };
    cached = fresh;
    return fresh.token;
  }

  /** Another token, if there is one, now that Vault has turned this one away. */
  async function replace(refused: string): Promise<string | undefined> {
    const entry = cached;
    const isStillCached = (await current()) === refused && cached === entry;
    if (isStillCached && (!logsIn || performance.now() >= nextRelogin)) {
      nextRelogin = performance.now() + RELOGIN_PAUSE_MS;
      cached = undefined;
    }
    const token = await current();
    return token === refused ? undefined : token;
  }

  /** Has the next call read the token's reference again. */
  async function reload(): Promise<void> {
    if (!logsIn) cached = undefined;
  }

  /** `isAnswering`: Vault answered the last call, so one more will not delay the exit. */
  async function close(isAnswering: boolean): Promise<void> {
    // A login that is under way must be revoked too.
    await cached?.token.catch(() => {});
    cached = undefined;
    // Otherwise a periodic token that only short passes use would expire.
    if (isAnswering && inUse && !logsIn && !hasTriedRenewal) await calls.renew(inUse);
    retire();
    await Promise.all(revocations);
  }

  return { current, replace, reload, close };
}
