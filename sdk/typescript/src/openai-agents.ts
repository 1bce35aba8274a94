/** The OpenAI Agents SDK: `guardAgent(new Agent({ ..., tools }))`. */

import { AsyncLocalStorage } from 'node:async_hooks';

import {
  type Agent,
  type FunctionTool,
  getCurrentSpan,
  getCurrentTrace,
  getGlobalTraceProvider,
  invokeFunctionTool,
  NoopTrace,
  type RunContext,
  type Tool,
  withTraceContext,
} from '@openai/agents';
import { fromJSONSchema } from 'zod';

import type { Arguments } from './call.js';
import { Client } from './client.js';
import { type Conversation, turnOf } from './conversation.js';
import { isRecord, stringify } from './json.js';
import { noteBefore, type Permit } from './permit.js';
import { InvalidCall, messageOf, NotRun } from './refusals.js';
import { asJson, closed, flawOf } from './schema.js';
import type { Settings } from './settings.js';

export interface Options extends Settings {
  /** By default the `groupId` of the run's trace. */
  session?: string;
}

type Details = Parameters<FunctionTool['invoke']>[2];

// A tool is not shown the user's messages, so they are noted when its agent starts.
const turns = new WeakMap<RunContext, Conversation>();
// An agent that runs within a tool has another model for its user.
const insideTool = new AsyncLocalStorage<true>();

/** Makes each of the agent's tools ask before a call, and returns the agent. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- The SDK's own bound for an agent of any type.
export function guardAgent<A extends Agent<any, any>>(agent: A, options: Options = {}): A {
  if (agent.mcpServers.length) {
    throw new TypeError('Twokey cannot guard mcpServers: give the agent the tools from getAllMcpTools instead');
  }
  const { session, ...settings } = options;
  const client = new Client(settings, 'openai-agents');
  agent.tools = agent.tools.map((tool) => guarded(tool, client, session));
  agent.on('agent_start', (context: RunContext, _agent, input) => {
    if (!insideTool.getStore()) turns.set(context, turnOf(input ?? []));
  });
  return agent;
}

function guarded(given: Tool, client: Client, session?: string): Tool {
  if (given.type !== 'function') throw new TypeError(`Twokey can guard only function tools, and ${given.name} is none`);
  const tool = given as FunctionTool;
  // The SDK fails the run if an output does not fit its schema.
  const takesNote = !tool.outputSchema;
  // The tool's own guardrails would not see an edit.
  const isEditable = takesNote && !tool.inputGuardrails?.length;
  const refusals = new WeakMap<RunContext, Map<string | undefined, NotRun>>();

  function approve(context: RunContext, input: string, details: Details): Promise<Permit> {
    const name = [details?.toolCall?.namespace, tool.name].filter(Boolean).join('.');
    return client.approve(
      { tool: name, arguments: parseArguments(input) },
      {
        signal: details?.signal,
        conversation: { session: session ?? getCurrentTrace()?.groupId ?? undefined, ...turns.get(context) },
        checkEdit: isEditable ? (edited) => requireFit(tool, edited) : undefined,
      },
    );
  }

  function refuse(context: RunContext, refusal: NotRun, details: Details): unknown {
    refusals.set(context, (refusals.get(context) ?? new Map<string, NotRun>()).set(details?.toolCall?.callId, refusal));
    if (takesNote) return refusal.reason;
    // As the SDK does for a guardrail's refusal.
    if (!tool.errorFunction) throw refusal;
    return tool.errorFunction(context, refusal, details);
  }

  // Not a guardrail, which gets no signal and so could not cancel the request.
  async function invoke(context: RunContext, input: string, details: Details): Promise<unknown> {
    let permit: Permit;
    try {
      permit = await approve(context, input, details);
    } catch (error) {
      if (error instanceof NotRun) return refuse(context, error, details);
      throw error;
    }
    let outcome: Outcome;
    try {
      outcome = await runWatched(tool, context, permit.edit ? stringify(permit.arguments) : input, details);
    } catch (error) {
      await client.report(permit, 'failed', error);
      throw error;
    }
    await client.report(permit, outcome.hasFailed ? 'failed' : 'executed', outcome.output);
    return permit.note && takesNote ? noted(outcome.output, permit.note) : outcome.output;
  }

  const customDataExtractor: FunctionTool['customDataExtractor'] = async (call) => {
    const own = await tool.customDataExtractor?.(call);
    const refusal = refusals.get(call.runContext)?.get(call.toolCall.callId);
    refusals.get(call.runContext)?.delete(call.toolCall.callId);
    return refusal ? { ...own, twokey: { ...refusal.details() } } : own;
  };

  // The original keeps its time-out, so that the wait does not count toward it.
  return { ...tool, invoke, customDataExtractor, timeoutMs: undefined };
}

interface Outcome {
  output: unknown;
  hasFailed: boolean;
}

/** The SDK turns a tool's error into an output, and tells only the current span. It does the same for a time-out. */
async function runWatched(
  tool: FunctionTool,
  runContext: RunContext,
  input: string,
  details: Details,
): Promise<Outcome> {
  let hasError = false;
  let hasReturned = false;
  const current =
    getCurrentSpan() ??
    getGlobalTraceProvider().createSpan({ data: { type: 'custom', name: 'twokey', data: {} }, disabled: true });
  const span = new Proxy(current, {
    get(target, name) {
      hasError ||= name === 'setError';
      const member: unknown = Reflect.get(target, name);
      return typeof member === 'function' ? (member.bind(target) as unknown) : member;
    },
  });
  const invoke: FunctionTool['invoke'] = async (...parameters) => {
    const output = await tool.invoke(...parameters);
    hasReturned = true;
    return output;
  };
  const output = await withTraceContext({ trace: getCurrentTrace() ?? new NoopTrace(), span }, () =>
    insideTool.run(true, () => invokeFunctionTool({ tool: { ...tool, invoke }, runContext, input, details })),
  );
  return { output, hasFailed: hasError || !hasReturned };
}

/** With the parser that the tool uses, so that the card shows what the tool gets. */
function parseArguments(input: string): Arguments {
  try {
    return JSON.parse(input) as Arguments;
  } catch (error) {
    throw InvalidCall.because(`its arguments are not valid JSON: ${messageOf(error)}`);
  }
}

function requireFit(tool: FunctionTool, edited: Arguments): void {
  const { error } = fromJSONSchema(closed(tool.parameters)).safeParse(asJson(edited));
  if (error) throw flawOf(error.issues);
}

function noted(output: unknown, note: string): unknown {
  const isContent = (part: unknown) =>
    isRecord(part) && ['text', 'image', 'file'].some((type) => part.type === type && type in part);
  const parts: unknown[] = Array.isArray(output) ? output : [output];
  if (parts.length && parts.every(isContent)) return [{ type: 'text', text: note }, ...parts];
  return typeof output === 'string' ? noteBefore(note, output) : { twokey: note, result: output };
}
