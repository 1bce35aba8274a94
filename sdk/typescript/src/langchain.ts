/** LangChain: `createAgent({ ..., middleware: [twokeyMiddleware()] })`. */

import { AIMessage, HumanMessage, type MessageContent, ToolMessage } from '@langchain/core/messages';
import { convertToOpenAITool } from '@langchain/core/utils/function_calling';
import { Validator } from '@langchain/core/utils/json_schema';
import { Command, interrupt, isCommand, isGraphBubbleUp } from '@langchain/langgraph';
import { type AgentMiddleware, createMiddleware, type ToolCallRequest } from 'langchain';

import type { Arguments } from './call.js';
import { Client } from './client.js';
import { type Conversation, textOfMessages } from './conversation.js';
import type { EditCheck } from './edit.js';
import { digest, isPlainObject } from './json.js';
import { Serialized } from './output.js';
import { noteBefore, type Permit } from './permit.js';
import { NotRun, Pending, Unavailable } from './refusals.js';
import { asJson, closed } from './schema.js';
import type { Settings } from './settings.js';

export interface Options extends Settings {
  /** An undecided call pauses the graph instead of blocking it. */
  interrupt?: boolean;
  /** Throws a tool's error on to other middleware, instead of telling the model. */
  throwToolErrors?: boolean;
}

type Result = ToolMessage | Command;

/** Asks before every tool call. List it last, so that no other middleware changes a call after it. */
export function twokeyMiddleware(options: Options = {}): AgentMiddleware {
  const { interrupt: interrupts, throwToolErrors, ...settings } = options;
  const client = new Client(settings, 'langchain');

  return createMiddleware({
    name: 'TwokeyMiddleware',
    async wrapToolCall(request, handler) {
      let permit: Permit;
      try {
        permit = await client.approve<Arguments>(() => ({ tool: nameOf(request), arguments: request.toolCall.args }), {
          signal: request.runtime.signal,
          conversation: conversationOf(request),
          resumeKey: interrupts ? resumeKeyOf(request) : undefined,
          checkEdit: checkOf(request),
        });
      } catch (error) {
        if (error instanceof NotRun) return refuse(request, error);
        throw error;
      }
      let result: Result;
      try {
        result = await handler({ ...request, toolCall: { ...request.toolCall, args: permit.arguments } });
      } catch (error) {
        await client.report(permit, 'failed', error);
        if (throwToolErrors || isGraphBubbleUp(error) || request.runtime.signal?.aborted) throw error;
        // LangChain tells the model by itself only as long as no middleware wraps tool calls.
        return errorMessage(request, noteBefore(permit.note, `${String(error)}\n Please fix your mistakes.`));
      }
      const hasFailed = ToolMessage.isInstance(result) && result.status === 'error';
      await client.report(permit, hasFailed ? 'failed' : 'executed', outputOf(result, request));
      const { note } = permit;
      return note ? (withContent(result, request, (content) => noted(content, note)) as Result) : result;
    },
  });
}

/** An earlier middleware can swap the tool and leave the call's name as it was. */
function nameOf({ tool, toolCall }: ToolCallRequest): string {
  return typeof tool?.name === 'string' ? tool.name : toolCall.name;
}

function checkOf({ tool }: ToolCallRequest): EditCheck | undefined {
  if (!tool) return undefined;
  return (edited: Arguments) => {
    const schema = closed(structuredClone(convertToOpenAITool(tool).function.parameters));
    const flaw = new Validator(schema, '2020-12').validate(asJson(edited)).errors.at(-1);
    if (flaw) throw new Error(`${flaw.instanceLocation.replace('#', 'arguments').replaceAll('/', '.')}: ${flaw.error}`);
  };
}

function conversationOf({ state, runtime }: ToolCallRequest): Conversation {
  const messages = state.messages.filter((message) => HumanMessage.isInstance(message));
  // Middleware writes such messages too, for instance a summary of what tools have returned.
  const said = messages.filter((message) => !('lc_source' in message.additional_kwargs));
  return {
    session: runtime.configurable?.thread_id?.toString(),
    turn: messages.at(-1)?.id,
    userMessage: textOfMessages(said.map((message) => message.content)),
  };
}

function resumeKeyOf(request: ToolCallRequest): string {
  const thread = conversationOf(request).session;
  const { id } = request.toolCall;
  if (!thread || !id) throw Unavailable.because('interrupting needs a checkpointer, a thread_id and tool-call ids');
  // Some models number their calls afresh in each message, so the message is part of the key.
  const asking = request.state.messages.findLast(
    (message) => AIMessage.isInstance(message) && message.tool_calls?.some((call) => call.id === id),
  );
  return `langgraph:${digest([thread, asking?.id ?? null, id]).slice(0, 32)}`;
}

function refuse(request: ToolCallRequest, refusal: NotRun): ToolMessage {
  const twokey = refusal.details();
  // `interrupt` returns once for each earlier resume, and then throws. What it returns is ignored:
  // resuming runs the wrapper from its top, and only Twokey's answer counts.
  while (refusal instanceof Pending) interrupt({ twokey, toolCall: request.toolCall });
  return errorMessage(request, refusal.reason, { twokey });
}

function errorMessage({ toolCall }: ToolCallRequest, content: string, artifact?: object): ToolMessage {
  return new ToolMessage({ content, artifact, tool_call_id: toolCall.id ?? '', name: toolCall.name, status: 'error' });
}

function outputOf(result: Result, request: ToolCallRequest): unknown {
  let output: unknown = result;
  withContent(result, request, (content) => {
    // LangChain has already turned a result that was no text into its JSON.
    output = typeof content === 'string' ? new Serialized(content) : content;
    return content;
  });
  return output;
}

function noted(content: MessageContent, note: string): MessageContent {
  return typeof content === 'string' ? noteBefore(note, content) : [{ type: 'text', text: note }, ...content];
}

/** A copy with the content of the call's message changed, wherever a command holds that. */
function withContent(
  value: unknown,
  request: ToolCallRequest,
  change: (content: MessageContent) => MessageContent,
): unknown {
  const { id } = request.toolCall;
  const within = (inner: unknown) => withContent(inner, request, change);
  if (ToolMessage.isInstance(value)) {
    if (value.tool_call_id !== (id ?? value.tool_call_id)) return value;
    const { tool_call_id, name, status, metadata, additional_kwargs, response_metadata } = value;
    const kept = {
      id: value.id,
      artifact: value.artifact as unknown,
      name,
      status,
      metadata,
      additional_kwargs,
      response_metadata,
    };
    return new ToolMessage({ ...kept, tool_call_id, content: change(value.content) });
  }
  if (isCommand(value)) {
    return new Command({
      graph: value.graph,
      goto: value.goto,
      resume: value.resume,
      update: within(value.update) as Arguments,
    });
  }
  if (Array.isArray(value)) return value.map(within);
  if (!isPlainObject(value)) return value;
  if (value.tool_call_id === id && 'content' in value)
    return { ...value, content: change(value.content as MessageContent) };
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, within(item)]));
}
