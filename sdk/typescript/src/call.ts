/** A tool call, and its form in the API. */

import { exact } from './exact.js';
import { guessTarget, guessVerb } from './guess.js';
import { isRecord } from './json.js';
import { InvalidCall } from './refusals.js';
import type { Settings } from './settings.js';

const LONGEST_SUMMARY = 10_000;

export type Arguments = Record<string, unknown>;

/** A text file that a call depends on, for operators and the safety reviewer to read. */
export interface Evidence {
  path: string;
  content: string;
  role?: string;
}

/** `mutationVerb` and `egressTarget` are worked out if they are left out. */
export interface Call<A extends object = Arguments> {
  tool: string;
  arguments?: A;
  summary?: string;
  mutationVerb?: string;
  egressTarget?: string;
  secretScope?: string;
  action?: 'read' | 'suggest' | 'execute';
  evidence?: readonly Evidence[];
}

export type HashedCall = { arguments: Arguments } & Record<string, unknown>;

/** The API's `call`: a copy, so that later changes to the arguments show as a difference. */
export function hashedForm(call: Call<object>, settings: Settings): HashedCall {
  if (typeof call.tool !== 'string') throw InvalidCall.because('call.tool is not a string');
  const given = call.arguments === undefined ? {} : exact(call.arguments, 'arguments');
  if (!isRecord(given) || given instanceof Date) throw InvalidCall.because('its arguments are not a JSON object');
  // A model that could pass it would choose how its own call is judged.
  if ('twokey' in given) throw InvalidCall.because('the argument "twokey" is reserved for what hooks work out');
  return {
    tool: call.tool.toWellFormed(),
    arguments: given,
    mutation_verb: call.mutationVerb || guessVerb(call.tool, given),
    egress_target: call.egressTarget || guessTarget(given),
    secret_scope: call.secretScope,
    action: call.action,
    domain: settings.domain,
    environment: settings.environment,
  };
}

/** The API's `evidence`. */
export function attached(call: Call<object>): unknown[] {
  const files: unknown = call.evidence ?? [];
  if (!Array.isArray(files) || !files.every(isRecord)) {
    throw InvalidCall.because('its evidence is not a list of objects with a path and a content');
  }
  return files.map(({ path, content, role }, index) => exact({ path, content, role }, `evidence[${index}]`));
}

/** Never made from the arguments, since notifications quote it. Without one, the queue shows those itself. */
export function summaryOf({ summary }: Call<object>): string | undefined {
  const isLong = summary !== undefined && summary.length > LONGEST_SUMMARY;
  return (isLong ? `${summary.slice(0, LONGEST_SUMMARY - 1)}…` : summary)?.toWellFormed();
}
