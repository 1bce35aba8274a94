// Compiled against the packed declarations, and never run. Each expected error fails the build if it goes away.
import { Client, guard, NotRun, type RefusalKind } from 'twokey';

interface Refund {
  order: number;
}

const refund = guard({ tool: 'refund', summary: ({ order }) => order.toFixed() }, (given: Refund) => given.order);
export const order: number = await refund({ order: 1 }, { signal: AbortSignal.timeout(1) });
// @ts-expect-error An argument has the wrong type.
await refund({ order: '1' });
// @ts-expect-error The arguments are missing.
await refund();

export const time: number = await guard({ tool: 'clock' }, () => Date.now())();

const find = guard({ tool: 'find' }, (given: Refund, { names }: { names: string[] }) => names[given.order]);
await find({ order: 1 }, { names: [] });
// @ts-expect-error The function needs its context.
await find({ order: 1 });

const editable = guard({ tool: 'refund', checkEdit: () => true }, (given: Refund) => given.order);
// @ts-expect-error After an edit, the result comes with a note.
export const edited: number = await editable({ order: 1 });

export const permitted: Refund = (await new Client().approve({ tool: 'refund', arguments: { order } })).arguments;
export const kindOf = (error: unknown): RefusalKind | undefined => (error instanceof NotRun ? error.kind : undefined);
