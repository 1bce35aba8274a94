import { createSdkMcpServer, query, tool } from '@anthropic-ai/claude-agent-sdk';
import { twokeyHooks } from 'twokey/claude-agent-sdk';
import { z } from 'zod';

export async function chat({ prompt, session, resumes, refund, settings, signal, host, vetoes, takesEdits = true }) {
  const schema = z.strictObject({ order: z.int() });
  const execute = async (input) => ({ content: [{ type: 'text', text: await refund(input) }] });
  const hooks = twokeyHooks({ ...settings, checkEdit: takesEdits ? (edited) => schema.parse(edited) : undefined });
  const veto = { hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision: 'deny' } };
  if (vetoes) hooks.PreToolUse.push({ hooks: [async () => veto] });
  const abortController = new AbortController();
  signal.addEventListener('abort', () => abortController.abort());
  const options = {
    ...host,
    ...(resumes ? { resume: session } : { sessionId: session }),
    hooks,
    abortController,
    mcpServers: {
      shop: createSdkMcpServer({ name: 'shop', tools: [tool('refund', 'Refunds.', schema.shape, execute)] }),
    },
  };
  let denials;
  for await (const message of query({ prompt, options })) denials = message.permission_denials ?? denials;
  return { refusals: denials.map(() => 'denied') };
}
