/** Checking edited arguments against a tool's schema. Only the framework adapters need this. */

import { isRecord, parse, stringify } from './json.js';

export interface Issue {
  message: string;
  path?: readonly (PropertyKey | { key: PropertyKey })[];
}

/** As a model would have sent it, so with text in place of dates. */
export function asJson(value: unknown): unknown {
  return parse(stringify(value));
}

/** A tool would ignore a misspelled name, and run with its default. */
export function closed(schema: object): Record<string, unknown> {
  return 'properties' in schema ? { additionalProperties: false, ...schema } : { ...schema };
}

export function flawOf(issues: readonly Issue[]): Error {
  const path = (issues[0]?.path ?? []).map((step) => String(isRecord(step) ? step.key : step));
  return new Error(`${['arguments', ...path].join('.')}: ${issues[0]?.message}`);
}
