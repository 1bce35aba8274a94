import {
  Agent,
  getAllMcpTools,
  MCPServerStdio,
  OpenAIProvider,
  Runner,
  setTraceProcessors,
  tool,
  toolNamespace,
} from '@openai/agents';
import { guardAgent } from 'twokey/openai-agents';
import { z } from 'zod';

// Traces are made, and sent nowhere.
setTraceProcessors([]);

export async function chat({ url, prompt, session, refund, settings, signal, untraced, shape, tool: own, agent, mcp }) {
  const model = await new OpenAIProvider({ baseURL: `${url}/v1`, apiKey: 'made-up' }).getModel('any');
  let tools = [
    tool({
      name: 'refund',
      description: 'Refunds an order.',
      parameters: z.object({ order: z.int() }),
      execute: (input) => refund(input),
      ...own?.({ z }),
    }),
  ];
  const build = (name) =>
    guardAgent(new Agent({ name, model, tools, ...agent }), untraced ? { ...settings, session } : settings);
  if (shape === 'namespace') tools = toolNamespace({ name: 'shop', description: 'The shop.', tools });
  if (shape === 'nested') tools = [build('Clerk').asTool({ toolName: 'lookup', toolDescription: 'Asks the clerk.' })];
  const server = mcp && new MCPServerStdio(mcp);
  await server?.connect();
  if (server) tools = await getAllMcpTools([server]);
  const runner = new Runner(untraced ? { tracingDisabled: true } : { groupId: session });
  const result = await runner.run(build('Shop'), prompt, { signal }).finally(() => server?.close());
  return { refusals: result.newItems.flatMap((item) => item.customData?.twokey?.kind ?? []) };
}
