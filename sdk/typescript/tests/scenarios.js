// Uses of the package that need their values to stay in one process.
import { Client, conversation, guard } from 'twokey';

export async function changeAfterTheCall({ settings, asked }) {
  const given = { to: ['team@example.com'] };
  const result = guard({ tool: 'mail.send', settings }, () => 'sent')(given);
  given.to.push('all@example.com');
  await asked();
  return result;
}

export function readAGetterTwice({ settings }) {
  let isRunning = false;
  const given = {
    get order() {
      return isRunning ? 2 : 1;
    },
  };
  Object.defineProperty(given, 'hidden', { value: true });
  return guard({ tool: 'lookup', settings }, (approved) => {
    isRunning = true;
    return [approved.order, 'hidden' in approved];
  })(given);
}

export function callAMethod({ settings }) {
  const shop = {
    name: 'shop',
    find: guard({ tool: 'lookup', settings }, function ({ order }, { database }) {
      return [this.name, order, database.get(order)];
    }),
  };
  return shop.find({ order: 7 }, { database: new Map([[7, 'found']]) });
}

export function interleaveSessions({ settings }) {
  const lookup = guard({ tool: 'lookup', settings }, () => 'found');
  const chat = (session) =>
    conversation({ session }, async () => {
      await lookup({ session });
      await lookup({ session });
    });
  return Promise.all([chat('one'), chat('two')]);
}

export async function countListeners({ settings }) {
  const count = () => process.listenerCount('SIGINT') + process.listenerCount('SIGTERM');
  const before = count();
  const lookup = guard({ tool: 'lookup', settings }, () => {});
  await Promise.all(Array.from({ length: 12 }, () => lookup()));
  return count() - before;
}

export function abortBeforehand({ settings }) {
  const signal = AbortSignal.abort(new Error('Too late'));
  return guard({ tool: 'lookup', settings }, () => 'found')({}, { signal });
}

export function breakTheLogger() {
  const fail = () => {
    throw new Error('The disk is full');
  };
  return new Client({ logger: { info: fail, warn: fail } }).run({ tool: 'mail.send' }, () => 'sent');
}

export function misuse({ use }) {
  return use(guard);
}
