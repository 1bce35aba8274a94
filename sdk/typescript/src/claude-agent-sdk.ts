/** The Claude Agent SDK: `query({ prompt, options: { hooks: twokeyHooks() } })`. */

import type {
  HookCallback,
  HookCallbackMatcher,
  HookEvent,
  HookInput,
  HookJSONOutput,
  PreToolUseHookInput,
  PreToolUseHookSpecificOutput,
  UserPromptSubmitHookInput,
} from '@anthropic-ai/claude-agent-sdk';

import type { Arguments } from './call.js';
import { Client } from './client.js';
import { conversationFields } from './conversation.js';
import { isRecord } from './json.js';
import type { Permit } from './permit.js';
import { messageOf, NotRun, Unavailable } from './refusals.js';
import { NEVER_STARTED, type Status } from './report.js';
import { resolve, type Settings } from './settings.js';
import { post } from './transport.js';

export interface Options extends Settings {
  /** Lets an operator change the arguments. A hook is not shown a tool's schema, so only this can tell whether they fit. */
  checkEdit?: (edited: Arguments, tool: string) => unknown;
}

// The SDK needs a limit for each hook, and its timer holds no more than 24 days.
const LONGEST_WAIT = 20 * 86_400;
// For the retries, the cancellation or the report.
const GRACE = 600;

/** Hooks that ask before every tool call, and report each outcome. */
export function twokeyHooks({ checkEdit, ...settings }: Options = {}): Partial<
  Record<HookEvent, HookCallbackMatcher[]>
> {
  const timeoutSeconds = Math.min(settings.timeoutSeconds ?? Infinity, LONGEST_WAIT);
  const client = new Client({ ...settings, timeoutSeconds }, 'claude-agent-sdk');
  // By session, and then by call.
  const running = new Map<string, Map<string, Permit>>();

  async function ask(input: PreToolUseHookInput, signal: AbortSignal): Promise<HookJSONOutput> {
    const { session_id: session, tool_name: tool } = input;
    let permit: Permit;
    try {
      permit = await client.approve(
        { tool, arguments: input.tool_input as Arguments },
        {
          signal,
          conversation: { session, turn: input.prompt_id },
          checkEdit: checkEdit && ((edited) => requireSendable(edited) && checkEdit(edited, tool)),
        },
      );
    } catch (error) {
      const { reason } = error instanceof NotRun ? error : Unavailable.because(messageOf(error));
      return decision({ permissionDecision: 'deny', permissionDecisionReason: reason });
    }
    running.set(session, (running.get(session) ?? new Map<string, Permit>()).set(input.tool_use_id, permit));
    return decision({
      permissionDecision: 'allow',
      updatedInput: permit.edit ? permit.arguments : undefined,
      additionalContext: permit.note ?? undefined,
    });
  }

  async function finish(session: string, callId: string, status: Status, output: unknown): Promise<void> {
    const calls = running.get(session);
    const permit = calls?.get(callId);
    if (!calls || !permit) return;
    calls.delete(callId);
    if (!calls.size) running.delete(session);
    await client.report(permit, status, output);
  }

  async function observe(input: HookInput): Promise<HookJSONOutput> {
    const session = input.session_id;
    if (input.hook_event_name === 'UserPromptSubmit') {
      await sendMessage(settings, input);
    } else if (input.hook_event_name === 'PostToolUse') {
      const output = input.tool_response;
      const hasFailed =
        isRecord(output) && ['error', 'isError', 'is_error', 'interrupted'].some((sign) => output[sign]);
      await finish(session, input.tool_use_id, hasFailed ? 'failed' : 'executed', output);
    } else if (input.hook_event_name === 'PostToolUseFailure') {
      await finish(session, input.tool_use_id, 'failed', input.error);
    } else if (input.hook_event_name === 'PostToolBatch') {
      // What is left was stopped by another hook or by a rule.
      for (const call of input.tool_calls) await finish(session, call.tool_use_id, 'failed', NEVER_STARTED);
    }
    return {};
  }

  const gate: HookCallback = (input, _callId, { signal }) => ask(input as PreToolUseHookInput, signal);
  const observers = () => [{ hooks: [observe], timeout: GRACE }];
  return {
    // Without `onFailure`, a hook that fails lets the call run.
    PreToolUse: [{ hooks: [gate], timeout: timeoutSeconds + GRACE, onFailure: 'block' }],
    UserPromptSubmit: observers(),
    PostToolUse: observers(),
    PostToolUseFailure: observers(),
    PostToolBatch: observers(),
  };
}

function decision(fields: Omit<PreToolUseHookSpecificOutput, 'hookEventName'>): HookJSONOutput {
  return { hookSpecificOutput: { hookEventName: 'PreToolUse', ...fields } };
}

/** The SDK passes arguments on with `JSON.stringify`, which throws on a bigint. */
function requireSendable(edited: Arguments): true {
  JSON.stringify(edited);
  return true;
}

/** A failure never stops the message. */
async function sendMessage(settings: Settings, input: UserPromptSubmitHookInput): Promise<void> {
  // The other sources are written by models and tools.
  if (!['user', 'sdk'].includes(input.source ?? 'sdk')) return;
  const { session, user_message: text } = conversationFields({ session: input.session_id, userMessage: input.prompt });
  if (!text) return;
  let resolved;
  try {
    resolved = resolve(settings);
    await post(resolved, 'sessions/message', { session, text });
  } catch (failure) {
    resolved?.logger.warn(`Could not send the user's message: ${messageOf(failure)}`);
  }
}
