import { once } from 'node:events';
import type { Server } from 'node:net';
import { codeOf, messageOf } from '../kube/errors.ts';

/** An empty host means every address, of both families where the machine has both. */
export async function listen(server: Server, host: string, port: number): Promise<void> {
  try {
    await once(server.listen(port, host || undefined), 'listening');
  } catch (cause) {
    const why =
      codeOf(cause) === 'EADDRINUSE' ? 'the port is in use; free it or choose another' : messageOf(cause);
    throw new Error(`Cannot listen on ${host}:${port}: ${why}`, { cause });
  }
}
