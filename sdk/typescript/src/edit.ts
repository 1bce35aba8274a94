/** An operator's change to a call's arguments. */

import type { Arguments } from './call.js';
import { isPlainObject, same, stringify } from './json.js';
import type { ApiRequest } from './request.js';

/** Throws, or returns `false`, if the tool could not run with these arguments. It may be async. */
export type EditCheck = (edited: Arguments) => unknown;

/** Only these arguments were approved. */
export interface Edit {
  arguments: Arguments;
  editor: string;
  comment: string | null;
}

export function editOf(request: ApiRequest): Edit | null {
  const editor = request.edited_by;
  if (!editor) return null;
  const comment = request.votes?.findLast((vote) => vote.username === editor)?.comment ?? null;
  return { arguments: request.call.arguments, editor, comment };
}

/** For the model, in the words of the MCP gateway. */
export function editNote(edit: Edit): string {
  return (
    `Twokey: ${edit.editor} changed this call's arguments before approving it. ` +
    `It ran with ${stringify(edit.arguments)}, and not with yours.${theyWrote(edit)}`
  );
}

export function unfitReason(edit: Edit, flaw: string): string {
  return (
    `Not run: ${edit.editor} changed the arguments to ${stringify(edit.arguments)}, which cannot be run (${flaw}).` +
    `${theyWrote(edit)} Your own arguments were not approved. You may ask again with others.`
  );
}

function theyWrote({ comment }: Edit): string {
  return comment ? ` They wrote: "${comment}"` : '';
}

/** An edit is JSON, but where the caller gave a date or a bigint, the tool expects one. */
export function withTypesOf(asked: unknown, edited: unknown, path: string): unknown {
  if (edited === null) return null;
  if (asked instanceof Date) {
    const date = new Date(typeof edited === 'string' ? edited : NaN);
    if (!same(date, edited)) throw new Error(`${path} is not a date in the form ${asked.toISOString()}`);
    return date;
  }
  if (typeof asked === 'bigint') {
    if (typeof edited !== 'bigint' && !Number.isSafeInteger(edited)) throw new Error(`${path} is not an integer`);
    return BigInt(edited as number | bigint);
  }
  if (typeof asked === 'number' && typeof edited === 'bigint') throw new Error(`${path} is too large for a number`);
  if (Array.isArray(asked) && Array.isArray(edited)) {
    return edited.map((item, index) =>
      withTypesOf(asked[Math.min(index, asked.length - 1)], item, `${path}[${index}]`),
    );
  }
  if (isPlainObject(asked) && isPlainObject(edited)) {
    return Object.fromEntries(
      Object.entries(edited).map(([name, item]) => [name, withTypesOf(asked[name], item, `${path}.${name}`)]),
    );
  }
  return edited;
}
