// Runs inside the machines' network, and is handed a socket that listens on the host's loopback.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Balancer, type Backend } from './balancer.ts';

const CHECK_MS = 1000;

const [host = '', port = '', backendsFile = ''] = process.argv.slice(2);
const balancer = new Balancer();
const serve = (client: Socket): void => void balancer.serve(client);

process.once('message', (_message, listener) => {
  (listener as Server).on('connection', serve);
  process.send?.('listening');
});
await once(createServer(serve).listen(Number(port), host), 'listening');

for (;;) {
  balancer.setBackends(JSON.parse(await readFile(backendsFile, 'utf8')) as Backend[]);
  await balancer.check();
  await sleep(CHECK_MS);
}
