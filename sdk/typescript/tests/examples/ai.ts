import { createAnthropic } from '@ai-sdk/anthropic';
import { tool } from 'ai';
import { z } from 'zod';

const model = createAnthropic({ baseURL: `${process.env.MODEL_URL}/v1`, apiKey: 'made-up' })('claude-sonnet-4-5');
const tools = {
  refund: tool({
    inputSchema: z.object({ order: z.int() }),
    execute: ({ order }) => console.log(`refunded ${order}`),
  }),
};
