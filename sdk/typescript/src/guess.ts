/** What can be told about a call from its name and arguments. */

import { isPlainObject } from './json.js';

const METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'];
// The words of the command line's adapters, so that one rule fits all. The first that fits a tool's name wins.
const VERBS = Object.entries({
  DELETE: 'delete remove drop destroy purge',
  EXEC: 'exec execute run bash shell',
  WRITE: 'write edit multiedit replace patch create update set move rename add put upload',
  POST: 'send post publish push',
  GET: 'fetch download',
  READ: 'read get list ls search find glob grep view query',
});
const PORTS: Record<string, string> = { 'http:': '80', 'https:': '443', 'ws:': '80', 'wss:': '443' };
const LONGEST_TARGET = 2000;

export function guessVerb(tool: string, given: Record<string, unknown>): string {
  const words = (tool.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g) ?? []).map((word) => word.toLowerCase());
  const named = VERBS.find(([, signs]) => signs.split(' ').some((sign) => words.includes(sign)))?.[0] ?? 'CALL';
  // The model chooses the arguments, so they cannot make a tool's own verb milder.
  const method = typeof given.method === 'string' ? given.method.toUpperCase() : '';
  if (named === 'DELETE' || method === 'DELETE') return 'DELETE';
  if (typeof given.command === 'string' || Array.isArray(given.command)) return 'EXEC';
  return METHODS.includes(method) && ['CALL', 'READ', 'GET'].includes(named) ? method : named;
}

/** The host of the first value that is a URL or a mail address, in an order that ignores that of the keys. */
export function guessTarget(value: unknown): string | undefined {
  if (typeof value === 'string') {
    const host = hostOf(value);
    return host && host.length <= LONGEST_TARGET ? host : undefined;
  }
  const items = isPlainObject(value)
    ? Object.keys(value)
        .sort()
        .map((key) => value[key])
    : value;
  for (const item of Array.isArray(items) ? items : []) {
    const target = guessTarget(item);
    if (target) return target;
  }
  return undefined;
}

function hostOf(text: string): string | undefined {
  const address = /^[\p{L}\p{N}_.+-]+@([\p{L}\p{N}_-]+(?:\.[\p{L}\p{N}_-]+)+)$/u.exec(text);
  if (address) return address[1]?.toLowerCase();
  // Read as `fetch` reads it, so that the target is the host that the tool would reach.
  if (!/^[A-Za-z][\w+.-]*:\/\/\S+$/.test(text) || !URL.canParse(text)) return undefined;
  const url = new URL(text);
  const host = url.hostname.toLowerCase();
  const port = url.port || PORTS[url.protocol];
  return host && port ? `${host}:${port}` : host;
}
