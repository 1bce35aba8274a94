import { OpenAIProvider, setTraceProcessors, tool } from '@openai/agents';
import { z } from 'zod';

setTraceProcessors([]);
const model = await new OpenAIProvider({ baseURL: `${process.env.MODEL_URL}/v1`, apiKey: 'made-up' }).getModel('any');
const tools = [
  tool({
    name: 'refund',
    description: 'Refunds an order.',
    parameters: z.object({ order: z.int() }),
    execute: ({ order }) => console.log(`refunded ${order}`),
  }),
];
