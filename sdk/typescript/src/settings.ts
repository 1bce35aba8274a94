/** How to reach Twokey, and what to say in every request. */

import { digest } from './json.js';
import { Unavailable } from './refusals.js';

export const VERSION = '0.2.0';

export interface Logger {
  info(message: string): void;
  warn(message: string): void;
}

export interface Settings {
  /** By default `TWOKEY_URL`, else `http://127.0.0.1:7420`. */
  url?: string;
  /** The agent's key or credential. By default `TWOKEY_KEY`. */
  key?: string;
  domain?: string;
  environment?: string;
  onBehalfOf?: string;
  ttlSeconds?: number;
  /** When to stop waiting, and cancel. By default at the request's deadline. */
  timeoutSeconds?: number;
  /** How long to retry asking and reporting. By default 4. */
  retrySeconds?: number;
  unattended?: boolean;
  /** By default, only warnings are printed. */
  logger?: Logger;
}

export type Resolved = Settings & Required<Pick<Settings, 'url' | 'key' | 'retrySeconds' | 'logger'>>;

const WARNINGS_ONLY: Logger = { info() {}, warn: (message) => console.warn(`twokey: ${message}`) };

/** Reads the environment for each call, because tools are defined before a program has loaded it. */
export function resolve(settings: Settings): Resolved {
  const url = settings.url || process.env.TWOKEY_URL || 'http://127.0.0.1:7420';
  // With the environment's key in its place, the call would be another agent's.
  if (settings.key?.trim() === '') throw Unavailable.because('the key that was given is empty');
  const key = (settings.key ?? process.env.TWOKEY_KEY ?? '').trim();
  if (!key) throw Unavailable.because('TWOKEY_KEY is not set');
  // `fetch` would refuse these too, but quote them in the error, which the model reads.
  if (!/^[ -~]+$/.test(key)) throw Unavailable.because('TWOKEY_KEY is not a key');
  if (!/^https?:\/\//.test(url)) throw Unavailable.because('TWOKEY_URL must start with http:// or https://');
  if (!URL.canParse(url) || new URL(url).username || new URL(url).password) {
    throw Unavailable.because('TWOKEY_URL is a bad URL, or holds a password');
  }
  for (const name of ['ttlSeconds', 'timeoutSeconds', 'retrySeconds'] as const) {
    const seconds = settings[name] ?? 0;
    if (typeof seconds !== 'number' || !(seconds >= 0)) throw Unavailable.because(`${name} is not a number of seconds`);
  }
  return {
    ...settings,
    url: url.replace(/\/+$/, ''),
    key,
    domain: settings.domain || process.env.TWOKEY_DOMAIN?.trim() || undefined,
    environment: settings.environment || process.env.TWOKEY_ENVIRONMENT?.trim() || undefined,
    retrySeconds: settings.retrySeconds ?? 4,
    logger: neverThrowing(settings.logger ?? WARNINGS_ONLY),
  };
}

/** A broken logger must not lose a spent approval, or the result of a call that has run. */
function neverThrowing(logger: Logger): Logger {
  const write = (level: keyof Logger) => (message: string) => {
    try {
      logger[level](message);
    } catch {
      WARNINGS_ONLY[level](message);
    }
  };
  return { info: write('info'), warn: write('warn') };
}

/** Allowances outlive a restart or a new key, but no other change of configuration. */
export function sourceOf(settings: Resolved, name: string): { id: string; generation: string } {
  const { url, domain, environment, onBehalfOf, ttlSeconds, timeoutSeconds, retrySeconds, unattended } = settings;
  const fields = { url, domain, environment, onBehalfOf, ttlSeconds, timeoutSeconds, retrySeconds, unattended };
  return { id: `twokey-typescript/${name}`, generation: digest([VERSION, fields]).slice(0, 32) };
}
