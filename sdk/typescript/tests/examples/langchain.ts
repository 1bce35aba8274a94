import { ChatAnthropic } from '@langchain/anthropic';
import { tool } from 'langchain';
import { z } from 'zod';

const model = new ChatAnthropic({
  model: 'claude-sonnet-4-5',
  anthropicApiUrl: process.env.MODEL_URL,
  apiKey: 'made-up',
});
const tools = [
  tool(({ order }) => console.log(`refunded ${order}`), { name: 'refund', schema: z.object({ order: z.int() }) }),
];
