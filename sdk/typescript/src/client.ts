/** Asking, running and reporting, as steps of their own. */

import { Approval } from './approval.js';
import type { Arguments, Call } from './call.js';
import type { Conversation } from './conversation.js';
import type { EditCheck } from './edit.js';
import type { Permit } from './permit.js';
import { report, type Status } from './report.js';
import { resolve, type Resolved, type Settings } from './settings.js';
import { abortable } from './shutdown.js';

/** A function is called again before the approval is spent, and must then give the same call. */
export type Described<A extends object = Arguments> = Call<A> | (() => Call<A> | Promise<Call<A>>);

export interface RunOptions {
  /** Aborting it cancels the request, and rejects with its reason. */
  signal?: AbortSignal;
  conversation?: Conversation;
}

export interface ApproveOptions extends RunOptions {
  /** Throws `Pending` instead of waiting. The same key later finds the same request. */
  resumeKey?: string;
  /** Lets an operator change the arguments. It gets them before the approval is spent. */
  checkEdit?: EditCheck;
}

// Beside the permit and not in it, so that logging a permit shows no key.
const settingsOfPermit = new WeakMap<object, Resolved>();

/** Holds no connection, so it needs no closing. */
export class Client {
  readonly #settings: Settings;
  readonly #source: string;

  constructor(settings: Settings = {}, source = 'client') {
    this.#settings = settings;
    this.#source = source;
  }

  /** Runs `action` if `call` is approved, and otherwise throws a `NotRun`. */
  async run<A extends object, T>(
    call: Described<A>,
    action: (approved: A) => T,
    options: RunOptions = {},
  ): Promise<Awaited<T>> {
    const { signal, conversation } = options;
    return await this.execute(await this.approve(call, { signal, conversation }), action);
  }

  /** Asks, waits and spends the approval. */
  async approve<A extends object = Arguments>(call: Described<A>, options: ApproveOptions = {}): Promise<Permit<A>> {
    const settings = resolve(this.#settings);
    const describe = typeof call === 'function' ? call : () => call;
    const permit = await abortable(options.signal, async (signal) => {
      const first = describe();
      const terms = { ...options, describe, settings, signal, source: this.#source };
      // Not awaited needlessly, so that the arguments are copied before the caller can go on and change them.
      const approval = new Approval('then' in first ? await first : first, terms);
      try {
        return await approval.obtain();
      } catch (error) {
        await approval.abandon();
        throw error;
      }
    });
    settingsOfPermit.set(permit, settings);
    return permit as Permit<A>;
  }

  /** Runs an approved call, and reports its result or its error. The error gets the permit's note as `twokey`. */
  async execute<A extends object, T>(permit: Permit<A>, action: (approved: A) => T): Promise<Awaited<T>> {
    let result: Awaited<T>;
    try {
      result = await action(permit.arguments);
    } catch (error) {
      await this.report(permit, 'failed', error);
      if (permit.note && typeof error === 'object' && error !== null) Reflect.set(error, 'twokey', permit.note);
      throw error;
    }
    await this.report(permit, 'executed', result);
    return result;
  }

  /** A report that cannot be delivered is logged, not thrown. */
  async report(permit: Permit<object>, status: Status, output?: unknown): Promise<void> {
    await report(settingsOfPermit.get(permit) ?? resolve(this.#settings), permit, status, output);
  }
}
