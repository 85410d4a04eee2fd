import type { StoreContext } from "../store.ts";
import type { VaultOptions } from "./definition.ts";

export interface Login {
  token: string;
  /** Zero if it never expires. */
  seconds: number;
}

/** A token, or the attempt to get one, which concurrent calls share. */
interface Held {
  token: Promise<string>;
  until: number;
}

const USED_SHARE_OF_LIFE = 0.8;
/** How long the value of a `token` reference is reused. */
const REFERENCE_SECONDS = 60;
/** A policy that denies a thousand paths must not cause a thousand logins. */
const RELOGIN_PAUSE_MS = 10_000;

/** Keeps a Vault token fresh: from its reference, from a login, or else from VAULT_TOKEN. */
export function tokenKeeper(options: VaultOptions, context: StoreContext, login: () => Promise<Login>) {
  const logsIn = options.role !== undefined && options.token === undefined;
  let held: Held | undefined;
  let nextRelogin = 0;

  async function obtain(): Promise<Login> {
    if (logsIn) return login();
    const token = options.token ? await context.resolve(options.token) : (process.env.VAULT_TOKEN ?? "");
    return { token: token.trim(), seconds: REFERENCE_SECONDS };
  }

  function current(): Promise<string> {
    if (held && performance.now() < held.until) return held.token;
    const fresh: Held = {
      until: Number.POSITIVE_INFINITY,
      token: obtain().then(
        ({ token, seconds }) => {
          if (seconds > 0) fresh.until = performance.now() + seconds * 1000 * USED_SHARE_OF_LIFE;
          return token;
        },
        (error: unknown) => {
          fresh.until = 0;
          throw error;
        },
      ),
    };
    held = fresh;
    return fresh.token;
  }

  /** Another token, if there is one, now that Vault has turned this one away. */
  async function replace(refused: string): Promise<string | undefined> {
    const entry = held;
    const stillHeld = (await current()) === refused && held === entry;
    if (stillHeld && (!logsIn || performance.now() >= nextRelogin)) {
      nextRelogin = performance.now() + RELOGIN_PAUSE_MS;
      held = undefined;
    }
    const token = await current();
    return token === refused ? undefined : token;
  }

  return { current, replace };
}
