/** The Vercel AI SDK: `generateText({ ..., tools: guardTools(tools) })`. */

import { types } from 'node:util';

import type { JSONValue, Tool, ToolSet } from 'ai';

import type { Arguments } from './call.js';
import { Client } from './client.js';
import { turnOf } from './conversation.js';
import { exact } from './exact.js';
import { isRecord, same, stringify } from './json.js';
import { noteBefore, type Permit } from './permit.js';
import { messageOf } from './refusals.js';
import type { Status } from './report.js';
import { asJson, flawOf, type Issue } from './schema.js';
import type { Settings } from './settings.js';

export interface Options extends Settings {
  /** The AI SDK has no id for a conversation. */
  session?: string;
}

type Execute = NonNullable<Tool['execute']>;
type Execution = Parameters<Execute>[1];
type ModelOutput = Awaited<ReturnType<NonNullable<Tool['toModelOutput']>>>;
type Validate = (value: unknown) => Promise<unknown>;

interface Schema {
  '~standard'?: { validate(value: unknown): PromiseLike<{ value?: unknown; issues?: Issue[] }> };
  validate?(value: unknown): PromiseLike<{ success: boolean; value?: unknown; error?: Error }>;
}

/** Returns copies of the tools that ask before each call. A refusal is the call's `tool-error`. */
export function guardTools<TOOLS extends ToolSet>(tools: TOOLS, { session, ...settings }: Options = {}): TOOLS {
  const client = new Client(settings, 'ai');
  const entries = Object.entries(tools).map(([name, tool]) => [name, guarded(name, tool, client, session)]);
  return Object.fromEntries(entries) as TOOLS;
}

function guarded(name: string, tool: Tool, client: Client, session?: string): Tool {
  const { execute } = tool;
  if (!execute) throw new TypeError(`Twokey can guard only a tool with an execute function, and ${name} has none`);
  // By the input object, since some models use the same call ids in every conversation.
  const notes = new WeakMap<object, string>();

  async function approve(input: Arguments, { abortSignal, messages }: Execution): Promise<Permit> {
    const validate = validatorOf(tool.inputSchema);
    let validated: Arguments | undefined;
    const permit = await client.approve(
      { tool: name, arguments: input },
      {
        signal: abortSignal,
        conversation: { session, ...turnOf(messages ?? []) },
        checkEdit: validate && (async (edited) => (validated = await readUnchanged(validate, edited))),
      },
    );
    if (permit.note) notes.set(input, permit.note);
    // The same JSON as the edit, with the types that the schema gives it.
    if (permit.edit && validated) permit.arguments = validated;
    return permit;
  }

  async function* outputs(input: Arguments, execution: Execution): AsyncGenerator<unknown> {
    const permit = await approve(input, execution);
    let status: Status = 'failed';
    // Of a stream, only the last value reaches the model.
    let last: unknown;
    try {
      const result: unknown = execute?.call(tool, permit.arguments, execution);
      const isStream = isRecord(result) && Symbol.asyncIterator in result;
      for await (const output of isStream ? (result as AsyncIterable<unknown>) : [result]) {
        last = output;
        yield output;
      }
      status = 'executed';
    } catch (error) {
      last = error;
      throw permit.note ? new Error(noteBefore(permit.note, messageOf(error)), { cause: error }) : error;
    } finally {
      await client.report(permit, status, last);
    }
  }

  async function lastOutput(input: Arguments, execution: Execution): Promise<unknown> {
    let last: unknown;
    for await (const output of outputs(input, execution)) last = output;
    return last;
  }

  // The note goes only to the model, so that the output keeps the type that the program expects.
  const toModelOutput: Tool['toModelOutput'] = async (call) => {
    const output = tool.toModelOutput ? await tool.toModelOutput(call) : defaultOutput(call.output);
    const note = notes.get(call.input as object);
    return note ? noted(output, note) : output;
  };

  // The SDK shows each value of an iterable as a preliminary result, so only a tool that streams may return one.
  return { ...tool, execute: types.isGeneratorFunction(execute) ? outputs : lastOutput, toModelOutput };
}

/** Undefined for a bare JSON Schema, which the SDK does not check either. */
function validatorOf(given: unknown): Validate | undefined {
  const isLazy = typeof given === 'function' && !('~standard' in given);
  const schema = (isLazy ? (given as () => unknown)() : given) as Schema | undefined;
  const standard = schema?.['~standard'];
  if (standard) {
    return async (value) => {
      const result = await standard.validate(value);
      if (result.issues) throw flawOf(result.issues);
      return result.value;
    };
  }
  if (!schema?.validate) return undefined;
  return async (value) => {
    const result = await schema.validate?.(value);
    if (!result?.success) throw new Error(messageOf(result?.error));
    return result.value;
  };
}

/** The card shows validated arguments, so validation must leave an edit as it is. */
async function readUnchanged(validate: Validate, edited: Arguments): Promise<Arguments> {
  const read = exact(await validate(asJson(edited)), 'arguments');
  if (!same(read, edited)) throw new Error(`the tool would read them as ${stringify(read)}`);
  return read as Arguments;
}

function defaultOutput(output: unknown): ModelOutput {
  if (typeof output === 'string') return { type: 'text', value: output };
  return { type: 'json', value: JSON.parse(JSON.stringify(output) ?? 'null') as JSONValue };
}

function noted(output: ModelOutput, note: string): ModelOutput {
  switch (output.type) {
    case 'text':
    case 'error-text':
      return { ...output, value: noteBefore(note, output.value) };
    case 'json':
    case 'error-json':
      return { ...output, value: { twokey: note, result: output.value } };
    case 'content':
      return { ...output, value: [{ type: 'text', text: note }, ...output.value] };
    default:
      return output;
  }
}
