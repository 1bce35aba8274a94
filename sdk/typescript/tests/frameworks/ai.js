import { guardTools } from 'twokey/ai';
import { z } from 'zod';

const RELEASES = { 6: ['ai-6', 'anthropic-3'], 7: ['ai', '@ai-sdk/anthropic'] };

export async function chat({ url, prompt, session, refund, settings, signal, release = 7, streams, tool: own }) {
  const [ai, { createAnthropic }] = await Promise.all(RELEASES[release].map((name) => import(name)));
  const tool = ai.tool({
    inputSchema: z.object({ order: z.int() }),
    execute: (input) => refund(input),
    ...own?.({ z, ai, refund }),
  });
  const options = {
    model: createAnthropic({ baseURL: `${url}/v1`, apiKey: 'made-up' })('claude-sonnet-4-5'),
    tools: guardTools({ refund: tool }, { ...settings, session }),
    prompt,
    stopWhen: ai.stepCountIs(10),
    abortSignal: signal,
  };
  const parts = [];
  if (streams) for await (const part of ai.streamText(options).fullStream) parts.push(part);
  else parts.push(...(await ai.generateText(options)).steps.flatMap((step) => step.content));
  return {
    refusals: parts.flatMap((part) => part.error?.kind ?? []),
    outputs: parts.filter((part) => part.type === 'tool-result').map((part) => part.output),
  };
}
