// Runs one part of the benchmark: it gets its options from its parent, answers when it is ready, and ends with it.
import { once } from 'node:events';
import { keepHeapSmall } from '../../../dist/cli/heap.js';

// oxlint-disable-next-line unicorn/no-process-exit
process.on('disconnect', () => process.exit());
// As "fleetkeel run" does for the tunnel's roles.
keepHeapSmall({ carriesStreams: true });
const [options] = await once(process, 'message');
const { default: start } = await import(`./${process.argv[2]}.js`);
process.send((await start(options)) ?? {});
