/** A spent approval, and what the model is told of it. */

import type { Arguments } from './call.js';
import { type Edit, editNote } from './edit.js';
import type { ApiRequest } from './request.js';

/** From someone who approved the call, or confirmed its batch. */
export interface Comment {
  author: string;
  text: string;
}

/** Run the call now, once, with `arguments`, and report. */
export interface Permit<A extends object = Arguments> {
  requestId: string;
  url: string;
  /** A copy of what was approved: the edit, if there is one. */
  arguments: A;
  edit: Edit | null;
  comments: Comment[];
  /** For the model: a line on the edit, and one for each comment. */
  note: string | null;
}

export function permitOf(request: ApiRequest, approved: Arguments, edit: Edit | null): Permit {
  const comments = commentsOf(request, edit);
  const lines = [...(edit ? [editNote(edit)] : []), ...comments.map(commentNote)];
  return {
    requestId: request.id,
    url: request.url,
    arguments: approved,
    edit,
    comments,
    note: lines.join('\n') || null,
  };
}

/** In the words of the MCP gateway. */
export function commentNote({ author, text }: Comment): string {
  return `Twokey: ${author} approved this call, and wrote: "${text}"`;
}

export function noteBefore(note: string | null, text: string): string {
  return note ? `${note}\n\n${text}` : text;
}

/** Each once, and without the one that the edit carries. */
function commentsOf(request: ApiRequest, edit: Edit | null): Comment[] {
  const votes = (request.votes ?? []).filter((vote) => vote.decision === 'approve' && vote.valid);
  const written = [...votes, { username: request.confirmed_by, comment: request.batch_comment }];
  const comments: Comment[] = [];
  for (const { username: author, comment: text } of written) {
    const isCarried = author === edit?.editor && text === edit?.comment;
    const isRepeated = comments.some((earlier) => earlier.author === author && earlier.text === text);
    if (author && text && !isCarried && !isRepeated) comments.push({ author, text });
  }
  return comments;
}
