import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Holds every byte for `delayMs` in each direction. It has no limit of its own, so the ends' windows decide. */
export default async function start({ port, delayMs }) {
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: '127.0.0.1', noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on('data', (chunk) => setTimeout(() => to.write(chunk), delayMs));
      from.on('error', () => from.destroy()).on('close', () => setTimeout(() => to.destroy(), delayMs));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { port: server.address().port };
}
