// Runs one part of the benchmark: it gets its options from its parent, answers when it is ready, and ends with it.
import { once } from 'node:events';

// oxlint-disable-next-line unicorn/no-process-exit
process.on('disconnect', () => process.exit());
const [options] = await once(process, 'message');
const { default: start } = await import(`./${process.argv[2]}.js`);
process.send((await start(options)) ?? {});
