/** Node.js ends at once on Ctrl+C, which would leave a card in the queue that somebody could still approve. */

import { DO_NOT_RUN, Denied } from './refusals.js';

const SIGNALS = ['SIGHUP', 'SIGINT', 'SIGTERM'] as const;

const running = new Map<AbortController, Promise<unknown>>();
let ending: Promise<void> | undefined;

/** Runs `work` with a signal that aborts with the caller's, or when the process is told to end. The end waits for it. */
export async function abortable<T>(
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  if (ending) await ending;
  signal?.throwIfAborted();
  const controller = new AbortController();
  const forward = () => controller.abort(signal?.reason);
  signal?.addEventListener('abort', forward);
  const result = work(controller.signal);
  running.set(controller, result);
  listen();
  try {
    return await result;
  } finally {
    signal?.removeEventListener('abort', forward);
    running.delete(controller);
    listen();
    // The program must not go on to its next step.
    if (ending) await ending;
  }
}

/** Only while a call waits, so that at other times the process is as it would be without the package. */
function listen(): void {
  const isNeeded = running.size > 0 && !ending;
  for (const name of SIGNALS) {
    if (!isNeeded) process.removeListener(name, onSignal);
    else if (!process.listeners(name).includes(onSignal)) process.prependListener(name, onSignal);
  }
}

function onSignal(name: NodeJS.Signals): void {
  // First, because some libraries end the process only if they find no listener but their own.
  process.removeListener(name, onSignal);
  if (process.listenerCount(name) > 0) {
    // The program decides for itself what the signal means.
    setImmediate(listen);
    return;
  }
  for (const controller of running.keys())
    controller.abort(new Denied(`Not run: the program got ${name}. ${DO_NOT_RUN}`));
  ending = Promise.allSettled(running.values()).then(() => {
    process.kill(process.pid, name);
    ending = undefined;
  });
  listen();
}
