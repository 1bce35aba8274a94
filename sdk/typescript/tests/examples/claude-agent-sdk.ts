import { createSdkMcpServer, tool } from '@anthropic-ai/claude-agent-sdk';
import { z } from 'zod';

const refund = tool('refund', 'Refunds an order.', { order: z.int() }, async ({ order }) => {
  console.log(`refunded ${order}`);
  return { content: [] };
});
const options = {
  pathToClaudeCodeExecutable: process.env.CLAUDE_PROGRAM,
  mcpServers: { shop: createSdkMcpServer({ name: 'shop', tools: [refund] }) },
};
