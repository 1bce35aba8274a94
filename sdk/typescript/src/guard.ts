/** Putting a plain function behind Twokey. */

import { types } from 'node:util';

import type { Call, Evidence } from './call.js';
import { Client } from './client.js';
import type { EditCheck } from './edit.js';
import { isRecord } from './json.js';
import { noteBefore } from './permit.js';
import type { Settings } from './settings.js';

export interface GuardOptions<A> extends Pick<
  Call,
  'tool' | 'mutationVerb' | 'egressTarget' | 'secretScope' | 'action'
> {
  summary?: string | ((given: A) => string);
  /** Called again before the function runs. The call is refused if a file has changed. */
  evidence?: (given: A) => readonly Evidence[] | Promise<readonly Evidence[]>;
  /** Lets an operator change the arguments. Types are gone at run time, so only this can tell whether they fit. */
  checkEdit?: EditCheck;
  settings?: Settings;
}

type Context<C> = C & { signal?: AbortSignal };

/** The second parameter is no part of what is approved. Aborting its `signal` cancels the request. */
export type Guarded<A, C, R> = (
  ...parameters: object extends C
    ? object extends A
      ? [given?: A, context?: Context<C>]
      : [given: A, context?: Context<C>]
    : [given: A, context: Context<C>]
) => Promise<R>;

/** After an edit, the result carries a note for the model: before it if it is text, and otherwise beside it. */
export type Noted<R> = R extends string ? string : R | { twokey: string; result: R };

/** Runs each call of the function only if it is approved, and otherwise throws a `NotRun`. */
export function guard<A extends object, R, C extends object = object>(
  options: GuardOptions<NoInfer<A>> & { checkEdit?: undefined },
  action: (given: A, context: C) => R,
): Guarded<A, C, Awaited<R>>;
export function guard<A extends object, R, C extends object = object>(
  options: GuardOptions<NoInfer<A>>,
  action: (given: A, context: C) => R,
): Guarded<A, C, Noted<Awaited<R>>>;
export function guard(
  options: GuardOptions<object>,
  action: (given: object, context: object) => unknown,
): Guarded<object, object, unknown> {
  if (typeof options?.tool !== 'string' || typeof action !== 'function') {
    throw new TypeError("guard takes the tool's name and a function, as in guard({ tool: 'mail.send' }, send)");
  }
  if (types.isGeneratorFunction(action)) {
    throw new TypeError('guard cannot guard a generator, whose body would run after its outcome is reported');
  }
  const { summary, evidence, checkEdit, settings, ...named } = options;
  const client = new Client(settings, 'guard');

  function describe(given: object): Call<object> | Promise<Call<object>> {
    const call = { ...named, arguments: given, summary: typeof summary === 'function' ? summary(given) : summary };
    const files = evidence?.(given);
    return files && 'then' in files
      ? files.then((read) => ({ ...call, evidence: read }))
      : { ...call, evidence: files };
  }

  return async function (this: unknown, given = {}, context = {}) {
    // A second value such as an amount would reach the function without anybody having seen it.
    if (!isRecord(context)) {
      throw new TypeError(`${options.tool} takes its arguments in one object, and got a second value as well`);
    }
    const permit = await client.approve(() => describe(given), { signal: context.signal, checkEdit });
    const result = await client.execute(permit, (approved) => action.call(this, approved, context));
    // Only a caller that accepts edits expects a changed result, so a comment alone must leave it as it is.
    if (!permit.edit) return result;
    return typeof result === 'string' ? noteBefore(permit.note, result) : { twokey: permit.note, result };
  };
}
