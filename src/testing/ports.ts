import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { codeOf } from '../kube/errors.ts';

export function isPortFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(false));
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}

/**
 * A loopback port that nothing listens on. It lies below the range from which the kernel serves outgoing
 * connections, so that none of those can take it before it is used, or while its server is stopped.
 * While this process lives, no other call gives the same port, here or in another process.
 */
export async function freePort(avoid: readonly number[] = []): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(12_000, 30_000);
    if (!avoid.includes(port) && (await reserve(port)) && (await isPortFree(port))) return port;
  }
  throw new Error('Found no free port on 127.0.0.1 between 12000 and 30000');
}

/**
 * A server takes seconds to bind the port that it was given. An abstract socket is a lock for that time which
 * all processes see, and which the kernel releases however its holder ends. Only Linux has them.
 */
export function reserve(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    createServer((socket) => socket.destroy())
      .on('error', (error) => resolve(codeOf(error) !== 'EADDRINUSE'))
      .listen({ path: `\0fleetkeel-port-${port}`, exclusive: true }, () => resolve(true))
      .unref();
  });
}
