import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

export function isPortFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(false));
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}

/**
 * A loopback port that nothing listens on. It lies below the range from which the kernel serves outgoing
 * connections, so that none of those can take it before it is used, or while its server is stopped.
 */
export async function freePort(avoid: readonly number[] = []): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(12_000, 30_000);
    if (!avoid.includes(port) && (await isPortFree(port))) return port;
  }
  throw new Error('Found no free port on 127.0.0.1 between 12000 and 30000');
}
