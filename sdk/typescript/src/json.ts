/** JSON that keeps every digit of a 64-bit integer, which the built-in functions do not. */

import { createHash, randomUUID } from 'node:crypto';
import { types } from 'node:util';

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Also true of an object literal from another realm, as test runners make them. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (!isRecord(value)) return false;
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === null || (Object.getPrototypeOf(prototype) === null && Object.hasOwn(prototype, 'isPrototypeOf'));
}

/** Takes JSON's types, bigints and dates, at any depth. Members that are `undefined` are left out. */
export function stringify(value: unknown, sortKeys = false): string {
  const parts: string[] = [];
  // Each entry is the punctuation to write, and the value after it, if any.
  const rest: [string, unknown][] = [['', value]];
  for (let next = rest.pop(); next; next = rest.pop()) {
    const [lead, item] = next;
    parts.push(lead);
    if (Array.isArray(item)) {
      parts.push('[');
      rest.push([']', undefined]);
      for (let index = item.length - 1; index >= 0; index--) rest.push([index ? ',' : '', item[index]]);
    } else if (isRecord(item) && !types.isDate(item)) {
      const names = Object.keys(item).filter((name) => item[name] !== undefined);
      if (sortKeys) names.sort();
      parts.push('{');
      rest.push(['}', undefined]);
      for (const [index, name] of [...names.entries()].reverse()) {
        rest.push([`${index ? ',' : ''}${JSON.stringify(name)}:`, item[name]]);
      }
    } else if (item !== undefined) {
      parts.push(typeof item === 'bigint' ? item.toString() : JSON.stringify(item));
    }
  }
  return parts.join('');
}

/** An integer that a number would round becomes a bigint. */
export function parse(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  // Node.js 20 does not show a reviver the digits, so they get there in a marked string.
  const mark = randomUUID();
  let inString = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    const isLarge = !inString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isLarge ? `"${mark}${token}"` : token;
  });
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

export function same(one: unknown, other: unknown): boolean {
  return stringify(one, true) === stringify(other, true);
}

/** The digest that the server would give the value: SHA-256 of its RFC 8785 form. */
export function digest(value: unknown): string {
  return createHash('sha256').update(stringify(value, true)).digest('hex');
}
