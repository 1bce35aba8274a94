/** Values that JSON says exactly. An approver must never see less than the tool gets. */

import { types } from 'node:util';

import { isPlainObject } from './json.js';
import { InvalidCall } from './refusals.js';

/** The most that a server can be set to accept. It also ends the descent into a value that contains itself. */
export const DEEPEST = 100;

export function fits64Bits(integer: bigint): boolean {
  return integer >= -(2n ** 63n) && integer < 2n ** 64n;
}

/** JSON would give such a number as an integer, with last digits that it does not really have. */
export function looksExact(number: number): boolean {
  return Math.abs(number) > Number.MAX_SAFE_INTEGER && Math.abs(number) < 1e21;
}

/** Returns a copy that holds nothing but what `stringify` writes of it. */
export function exact(value: unknown, path: string, depth = 0): unknown {
  const refuse = (flaw: string) => InvalidCall.because(`${path.slice(0, 200).toWellFormed()} ${flaw}`);
  if (depth > DEEPEST) throw refuse('is nested too deeply, or contains itself');
  if (value === null || typeof value === 'boolean') return value;
  if (typeof value === 'string') {
    if (!value.isWellFormed()) throw refuse('is not valid Unicode');
    return value;
  }
  if (typeof value === 'number') {
    if (!Number.isFinite(value)) throw refuse(`is ${value}, which JSON cannot hold`);
    if (looksExact(value)) throw refuse('is beyond 2^53, where a number loses digits: give a bigint or a string');
    // JSON writes -0 as 0.
    return value === 0 ? 0 : value;
  }
  if (typeof value === 'bigint') {
    if (!fits64Bits(value)) throw refuse('does not fit 64 bits');
    return value;
  }
  // Subclasses are refused, since they can hold state that JSON would drop.
  if (types.isDate(value) && typeName(value) === 'Date') {
    if (Number.isNaN(value.getTime())) throw refuse('is an invalid date');
    return new Date(value);
  }
  if (Array.isArray(value) && typeName(value) === 'Array') {
    const items = Array.from(value, (item, index) => exact(item, `${path}[${index}]`, depth + 1));
    if (Object.keys(value).length > items.length) throw refuse('has properties beside its items');
    return items;
  }
  if (isPlainObject(value)) {
    if (Object.getOwnPropertySymbols(value).some((key) => Object.prototype.propertyIsEnumerable.call(value, key))) {
      throw refuse('has a key that is not a string');
    }
    const members = Object.entries(value).filter(([, item]) => item !== undefined);
    if (members.some(([name]) => !name.isWellFormed())) throw refuse('has a key that is not valid Unicode');
    return Object.fromEntries(members.map(([name, item]) => [name, exact(item, `${path}.${name}`, depth + 1)]));
  }
  throw refuse(`is of type ${typeName(value)}, which has no exact form in JSON`);
}

export function typeName(value: unknown): string {
  if (typeof value !== 'object' || value === null) return typeof value;
  return (Object.getPrototypeOf(value) as object | null)?.constructor?.name || 'object';
}
