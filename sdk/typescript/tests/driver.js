// Runs the package for the Python tests. Each line of input and of output is a message; see tests/support/node.py.
import { createInterface } from 'node:readline';
import { runInThisContext } from 'node:vm';

import { Client, conversation, guard, NotRun } from 'twokey';

const within = (names, action) => (names ? conversation(names, action) : action());

const OPERATIONS = {
  run: ({ call, action, conversation, settings, signal }) =>
    within(conversation, async () => {
      let returned;
      const result = await new Client(settings).run(call, async (given) => (returned = await action(given)), {
        signal,
      });
      if (!Object.is(result, returned)) throw new Error('The result is not what the action returned.');
      return typeof result === 'string' ? result : null;
    }),
  approve: ({ call, options, conversation, settings, signal }) =>
    within(conversation, () => new Client(settings).approve(call, { ...options, signal })),
  guard: ({ options, action, given, settings, signal }) =>
    guard({ ...options, settings }, (approved) => action(approved))(given, { signal }),
  scenario: async ({ name, ...rest }) => (await import('./scenarios.js'))[name](rest),
  chat: async ({ framework, ...rest }) => (await import(`./frameworks/${framework}.js`)).chat(rest),
};

const waiting = new Map();
let callbackCount = 0;
let controller;

function send(message) {
  function encode(key, value) {
    if (this[key] instanceof Date) return { $js: `new Date('${value}')` };
    return typeof value === 'bigint' ? { $js: `${value}n` } : value;
  }
  process.stdout.write(`${JSON.stringify(message, encode)}\n`);
}

function decode(_key, value) {
  if (value?.$js) return runInThisContext(`(${value.$js})`);
  if (value?.$callback === undefined) return value;
  return (...values) =>
    new Promise((resolve, reject) => {
      const id = ++callbackCount;
      waiting.set(id, { resolve, reject });
      send({ callback: value.$callback, id, arguments: values });
    });
}

async function serve({ name, arguments: given, variables }) {
  for (const name of Object.keys(process.env)) if (name.startsWith('TWOKEY_')) delete process.env[name];
  Object.assign(process.env, variables);
  controller = new AbortController();
  const log = (text) => send({ log: text });
  const settings = { ...given.settings, logger: { info: log, warn: log } };
  try {
    send({ value: await OPERATIONS[name]({ ...given, settings, signal: controller.signal }) });
  } catch (error) {
    send(error instanceof NotRun ? { refusal: error.details() } : { error: String(error), note: error?.twokey });
  }
}

for await (const line of createInterface(process.stdin)) {
  const message = JSON.parse(line, decode);
  if (message.abort) {
    controller.abort(new Error('The caller gave up'));
  } else if (message.answers) {
    const { resolve, reject } = waiting.get(message.answers);
    waiting.delete(message.answers);
    if ('error' in message) reject(new Error(message.error));
    else resolve(message.value);
  } else {
    serve(message);
  }
}
