/** One operation of the API, repeated until it is answered or the time is up. */

import { setTimeout as sleep } from 'node:timers/promises';

import { isRecord, parse, stringify } from './json.js';
import { messageOf } from './refusals.js';
import { type Resolved, VERSION } from './settings.js';

export const NOT_TWOKEY = 'the server at its URL does not answer like Twokey';
const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

export class Failure extends Error {
  constructor(
    cause: string,
    readonly status?: number,
    readonly field = '',
  ) {
    super(cause);
  }

  get blamesBody(): boolean {
    return this.status === 400 || this.status === 413;
  }

  get isOutage(): boolean {
    return this.status === undefined || this.status >= 500;
  }
}

export interface Answer {
  fields: Record<string, unknown>;
  /** In milliseconds by the server's clock, which sets the deadlines and may differ from ours. */
  at: number;
}

interface PostOptions {
  /** When to stop retrying, as `now` counts. By default after the settings' `retrySeconds`. */
  until?: number;
  /** The limit for one try. */
  seconds?: number;
  signal?: AbortSignal;
  /** Hears of each try that may have changed something. */
  onDoubt?: () => void;
}

interface Reply {
  status: number;
  headers: Headers;
  text: string;
}

/** Seconds on the monotonic clock. */
export function now(): number {
  return performance.now() / 1000;
}

export async function pause(seconds: number, signal?: AbortSignal): Promise<void> {
  // The timer's own error would hide the signal's reason.
  await sleep(seconds * 1000, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

/** Throws a `Failure`, or the signal's reason. */
export async function post(
  settings: Resolved,
  operation: string,
  body: object,
  options: PostOptions = {},
): Promise<Answer> {
  const { until = now() + settings.retrySeconds, seconds = 10, signal, onDoubt } = options;
  const content = stringify(body);
  for (let backOff = 0.1; ; backOff = Math.min(backOff * 2, 2)) {
    signal?.throwIfAborted();
    const reply = await send(settings, operation, content, seconds, signal).catch(causeOf);
    let delay = backOff * (0.5 + Math.random() / 2);
    let failure: Failure;
    if (typeof reply === 'string') {
      if (!NEVER_CONNECTED.includes(reply)) onDoubt?.();
      signal?.throwIfAborted();
      failure = new Failure(`it is unreachable: ${reply}`);
    } else {
      if (reply.status < 400 || reply.status >= 500) onDoubt?.();
      if (reply.status === 200) return answerOf(reply);
      failure = refusalOf(reply);
      if (reply.status !== 429 && reply.status < 500) throw failure;
      delay = Math.max(delay, retryAfter(reply));
    }
    if (now() + delay > until) throw failure;
    await pause(delay, signal);
  }
}

async function send(
  settings: Resolved,
  operation: string,
  body: string,
  seconds: number,
  signal?: AbortSignal,
): Promise<Reply> {
  // Not `AbortSignal.any`, which in Node.js 20 can lose a time-out to the garbage collector.
  const limit = new AbortController();
  const stop = () => limit.abort(new Error('no answer in time'));
  const timer = setTimeout(stop, seconds * 1000);
  signal?.addEventListener('abort', stop);
  try {
    const response = await fetch(`${settings.url}/api/v1/${operation}`, {
      method: 'POST',
      headers: {
        Authorization: `Bearer ${settings.key}`,
        'Content-Type': 'application/json',
        'User-Agent': `twokey-typescript/${VERSION}`,
      },
      body,
      // Only the server that was named may approve.
      redirect: 'manual',
      signal: limit.signal,
    });
    return { status: response.status, headers: response.headers, text: await response.text() };
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', stop);
  }
}

/** `fetch` says only "fetch failed", and keeps the rest in a cause. */
function causeOf(error: unknown): string {
  const cause = (isRecord(error) && error.cause) || error;
  return isRecord(cause) && typeof cause.code === 'string' ? cause.code : messageOf(cause);
}

function fieldsOf(reply: Reply): Record<string, unknown> | undefined {
  try {
    const fields = parse(reply.text);
    return isRecord(fields) ? fields : undefined;
  } catch {
    return undefined;
  }
}

function answerOf(reply: Reply): Answer {
  const fields = fieldsOf(reply);
  if (!fields) throw new Failure(NOT_TWOKEY);
  return { fields, at: sentAt(reply) };
}

function refusalOf(reply: Reply): Failure {
  const { status } = reply;
  const error = fieldsOf(reply)?.error;
  if (!isRecord(error) || typeof error.message !== 'string') return new Failure(`status ${status}`, status);
  return new Failure(`status ${status}: ${error.message}`, status, typeof error.field === 'string' ? error.field : '');
}

function sentAt(reply: Reply): number {
  return Date.parse(reply.headers.get('Date') ?? '') || Date.now();
}

function retryAfter(reply: Reply): number {
  const header = reply.headers.get('Retry-After') ?? '';
  return /^\d+$/.test(header) ? Number(header) : (Date.parse(header) - sentAt(reply)) / 1000 || 0;
}
