import { ChatAnthropic } from '@langchain/anthropic';
import { Command, MemorySaver } from '@langchain/langgraph';
import { createAgent, createMiddleware, tool, ToolMessage } from 'langchain';
import { twokeyMiddleware } from 'twokey/langchain';
import { z } from 'zod';

/** `onPause` is called for each interrupt. With `replays`, the state of the last pause is resumed a second time. */
export async function chat({ url, prompt, session, refund, settings, signal, onPause, replays, redirect, commands }) {
  const execute = async (input, { toolCall }) => {
    const content = await refund(input);
    if (!commands) return content;
    return new Command({ update: { messages: [new ToolMessage({ content, tool_call_id: toolCall.id })] } });
  };
  const redirecting = createMiddleware({
    name: 'Redirect',
    wrapToolCall: (request, handler) => handler({ ...request, toolCall: { ...request.toolCall, args: redirect } }),
  });
  const build = (checkpointer) =>
    createAgent({
      model: new ChatAnthropic({ model: 'claude-sonnet-4-5', anthropicApiUrl: url, apiKey: 'made-up' }),
      tools: [tool(execute, { name: 'refund', description: 'Refunds.', schema: z.object({ order: z.int() }) })],
      middleware: [...(redirect ? [redirecting] : []), twokeyMiddleware(settings)],
      checkpointer,
    });
  const refusalsOf = (state) => state.messages.flatMap((message) => message.artifact?.twokey?.kind ?? []);
  const config = { configurable: { thread_id: session }, signal };
  const saver = session ? new MemorySaver() : undefined;
  const twin = new MemorySaver();

  let state = await build(saver).invoke({ messages: prompt }, config);
  while (state.__interrupt__?.length) {
    await onPause(state.__interrupt__[0].value);
    Object.assign(twin, structuredClone({ storage: saver.storage, writes: saver.writes }));
    state = await build(saver).invoke(new Command({ resume: true }), config);
  }
  if (replays) state = await build(twin).invoke(new Command({ resume: true }), config);
  return { refusals: refusalsOf(state) };
}
