/** A tool's output as JSON that the server takes. Unlike arguments it need not be exact, but it must lose no text. */

import { types } from 'node:util';

import { fits64Bits, looksExact, typeName } from './exact.js';
import { isPlainObject, isRecord } from './json.js';

const REPEATED = '…';
const ESCAPE = /(?<!\\)\\+([nrtf]|u[0-9a-fA-F]{4})/g;
const CONTROLS: Record<string, string> = { n: '\n', r: '\r', t: '\t', f: '\f' };

type Holder = Record<string, unknown>;

/** Text that a framework may have made from a value, with escapes in place of some of its characters. */
export class Serialized {
  constructor(readonly text: string) {}
}

/** A copy made of JSON's types and bigints, at any depth. Never throws. */
export function plain(output: unknown): unknown {
  const root: Holder = { output };
  const steps: ({ holder: Holder; key: string } | { leave: unknown })[] = [{ holder: root, key: 'output' }];
  const entered = new Set<unknown>();
  let hasLoop = false;
  for (let step = steps.pop(); step; step = steps.pop()) {
    if ('leave' in step) {
      // Among values that refer to each other, following every path would take exponential time.
      if (!hasLoop) entered.delete(step.leave);
      continue;
    }
    const { holder, key } = step;
    const value = holder[key];
    if (entered.has(value)) {
      hasLoop = true;
      holder[key] = REPEATED;
      continue;
    }
    const copy = outermost(value);
    holder[key] = copy;
    if (typeof copy === 'object' && copy !== null) {
      entered.add(value);
      steps.push({ leave: value });
      for (const inner of Object.keys(copy).reverse()) steps.push({ holder: copy as Holder, key: inner });
    }
  }
  return root.output;
}

function outermost(value: unknown): unknown {
  try {
    // Frameworks send the model what `toJSON` gives.
    const toJSON = isRecord(value) && !ArrayBuffer.isView(value) && !isError(value) && value.toJSON;
    return oneLevel(typeof toJSON === 'function' ? toJSON.call(value) : value);
  } catch {
    return `<${typeof value}>`;
  }
}

/** Iterators and streams are left unread, since they are the caller's. */
function oneLevel(value: unknown): unknown {
  if (value === undefined || value === null) return null;
  if (typeof value === 'boolean') return value;
  if (typeof value === 'string') return value.toWellFormed();
  if (typeof value === 'bigint') return fits64Bits(value) ? value : value.toString();
  if (typeof value === 'number') return Number.isFinite(value) && !looksExact(value) ? value : String(value);
  if (typeof value === 'symbol') return value.toString().toWellFormed();
  if (typeof value !== 'object') return `<${typeof value}>`;
  if (ArrayBuffer.isView(value)) return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString();
  if (types.isAnyArrayBuffer(value)) return Buffer.from(value).toString();
  if (Array.isArray(value) || types.isSet(value)) return [...(value as Iterable<unknown>)];
  if (types.isMap(value)) return [...value];
  if (Symbol.asyncIterator in value) return `<${typeName(value)}>`;
  const fields = fieldsOf(value);
  const printed = isPlainObject(value) ? undefined : textOfInstance(value);
  if (printed === undefined) return fields;
  return Object.keys(fields).length ? [printed, fields] : printed;
}

function isError(value: object): boolean {
  return types.isNativeError(value) || value instanceof Error;
}

function fieldsOf(value: object): Holder {
  // An error's other fields can hold a whole HTTP client, with its credentials.
  const keys = isError(value) ? ['cause', 'errors'] : Object.keys(value);
  // Without a prototype, `__proto__` is a key like any other.
  const fields = Object.create(null) as Holder;
  for (const key of keys) {
    let name = key.toWellFormed();
    // Two keys can read alike, once half a surrogate pair is replaced.
    while (name in fields) name = `${name} (${Object.keys(fields).length})`;
    try {
      const item = (value as Holder)[key];
      if (item !== undefined) fields[name] = item;
    } catch {
      fields[name] = '<unreadable>';
    }
  }
  return fields;
}

/** What its own `toString` says, which may be more than its fields. */
function textOfInstance(value: unknown): string | undefined {
  try {
    const text = String(value).toWellFormed();
    return /^\[object \w+\]$/.test(text) ? undefined : text;
  } catch {
    return undefined;
  }
}

/** Undoes the escapes of JSON, which would keep a phrase from being found. */
export function unescaped(text: string): string {
  return text
    .replace(ESCAPE, (_, code: string) => CONTROLS[code] ?? String.fromCharCode(parseInt(code.slice(1), 16)))
    .toWellFormed();
}

/** The keys and strings of a plain value, joined as the server joins them. */
export function textOf(value: unknown): string {
  const parts: string[] = [];
  const rest = [value];
  while (rest.length) {
    const item = rest.pop();
    if (typeof item === 'string') {
      parts.push(item, '\n');
    } else if (Array.isArray(item)) {
      for (const member of item.toReversed()) rest.push(member);
    } else if (isRecord(item)) {
      for (const [name, member] of Object.entries(item).reverse()) rest.push(member, `${name}.`);
    }
  }
  return parts.join('');
}
