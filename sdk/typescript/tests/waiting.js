// Waits for an approval. With the argument `handles`, it has its own answer to Ctrl+C.
import { guard } from 'twokey';

if (process.argv[2] === 'handles') process.once('SIGINT', () => console.log('handled'));

const send = guard({ tool: 'mail.send' }, () => console.log('ran'));
await send().catch((refusal) => console.log(refusal.kind));
