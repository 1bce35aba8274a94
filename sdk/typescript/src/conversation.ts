/** The session and turn that a call belongs to, and what its user has said. */

import { AsyncLocalStorage } from 'node:async_hooks';

import { digest, isRecord } from './json.js';

const LONGEST_ID = 500;
const LONGEST_MESSAGE = 200_000;

export interface Conversation {
  session?: string;
  turn?: string;
  /** Values in it are trusted, so it must hold the user's own words and no tool's. */
  userMessage?: string;
}

const named = new AsyncLocalStorage<Conversation>();

/** Names the session of every call that `action` makes, in place of the framework's. */
export function conversation<T>(names: Conversation & { session: string }, action: () => T): T {
  return named.run({ ...names }, action);
}

export function conversationFields(
  found: Conversation = {},
): Partial<Record<'session' | 'turn' | 'user_message', string>> {
  const given = named.getStore() ?? {};
  const session = given.session || found.session;
  if (!session) return {};
  const message = given.userMessage || found.userMessage;
  return {
    session: fit(session),
    turn: fit(given.turn || found.turn),
    user_message: message ? message.slice(-LONGEST_MESSAGE).toWellFormed() : undefined,
  };
}

/** Joins the text of messages, each of which is a string or a list of parts. */
export function textOfMessages(contents: unknown[]): string {
  const texts = contents.flat().map((part) => (isRecord(part) ? part.text : part));
  return texts.filter((text) => typeof text === 'string').join('\n\n');
}

/** For a framework that has no id for a turn: the user's messages stay the same throughout one. */
export function turnOf(messages: readonly object[]): Conversation {
  const said = messages.flatMap((each) =>
    isRecord(each) && each.role === 'user' ? [textOfMessages([each.content])] : [],
  );
  return said.length ? { turn: digest(said).slice(0, 32), userMessage: said.join('\n\n') } : {};
}

function fit(name: string | undefined): string | undefined {
  // Cutting a long id short could merge two sessions.
  return name && name.length > LONGEST_ID ? digest(name).slice(0, 32) : name || undefined;
}
