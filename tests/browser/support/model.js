// An OpenAI-compatible server on loopback, which holds each turn until the test answers it.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect } from '@playwright/test';

export class Model {
  #waiting = [];
  #listener = createServer((request, response) => request.resume().on('end', () => this.#waiting.push(response)));

  async start() {
    await once(this.#listener.listen(0, '127.0.0.1'), 'listening');
    this.settings = {
      TWOKEY_REVIEWER_URL: `http://127.0.0.1:${this.#listener.address().port}/v1`,
      TWOKEY_REVIEWER_MODEL: 'scripted',
    };
  }

  async answer(status, body = {}) {
    await expect.poll(() => this.#waiting.length, 'turns that wait for the model').toBeGreaterThan(0);
    this.#waiting.shift().writeHead(status).end(JSON.stringify(body));
  }

  #call(name, values) {
    const message = { tool_calls: [{ id: 'call-1', function: { name, arguments: JSON.stringify(values) } }] };
    return this.answer(200, { choices: [{ message }], usage: { prompt_tokens: 100, completion_tokens: 10 } });
  }

  verdict(decision, changes = {}) {
    return this.#call('verdict', { decision, risk: 'low', categories: [], reason: 'As scripted.', confidence: 0.9, ...changes });
  }

  inspect(script, ...files) {
    return this.#call('inspect', { script, files });
  }

  close() {
    this.#listener.close();
    this.#listener.closeAllConnections();
  }
}
