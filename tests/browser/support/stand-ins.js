// Fixtures for the Python tests' scripted model and receiver, which tests/support/stand_ins.py runs.

import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

const PYTHON = process.env.TWOKEY_TEST_PYTHON ?? '../target/test-python/bin/python';

export const standIns = {
  python: async ({}, use) => {
    const child = spawn(PYTHON, ['-m', 'support.stand_ins'], { cwd: new URL('../..', import.meta.url), stdio: ['pipe', 'pipe', 'inherit'] });
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    await use(async (...command) => {
      child.stdin.write(`${JSON.stringify(command)}\n`);
      const { done, value } = await lines.next();
      if (done) throw new Error(`stand_ins.py stopped at ${command[0]}`);
      return JSON.parse(value);
    });
    child.kill();
  },

  /** Holds each turn until the test answers it. */
  model: async ({ python }, use) =>
    use({
      url: (await python('addresses')).model,
      verdict: (decision, changes = {}) => python('verdict', decision, changes),
      inspect: (script, ...files) => python('inspect', script, ...files),
      fail: (status) => python('fail', status),
      close: () => python('close'),
    }),

  receiver: async ({ python }, use) =>
    use({
      origin: (await python('addresses')).receiver,
      answerWith: (status) => python('status', status),
      messages: () => python('messages'),
    }),
};
