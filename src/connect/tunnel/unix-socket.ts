import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { lstat, rm } from 'node:fs/promises';
import { connect, type Server } from 'node:net';
import { codeOf, messageOf } from '../../kube/errors.ts';

// Node would cut a longer one short, and listen there.
const LONGEST_PATH = 103;

/** Listens on a socket that only our own user may open. It replaces one that nothing listens on. */
export async function listenOnSocket(server: Server, path: string): Promise<void> {
  try {
    if (Buffer.byteLength(path) > LONGEST_PATH) {
      throw new Error(`a path may have ${LONGEST_PATH} bytes at most`);
    }
    await removeStale(path);
    const listening = once(server.listen({ path }), 'listening');
    // In the same turn as the socket is made, which narrows the time in which it has the umask's mode.
    if (server.listening) chmodSync(path, 0o600);
    await listening;
  } catch (cause) {
    throw new Error(`Cannot listen on ${path}: ${messageOf(cause)}`, { cause });
  }
}

async function removeStale(path: string): Promise<void> {
  try {
    if (!(await lstat(path)).isSocket()) throw new Error('it exists and is not a socket');
    const probe = connect({ path });
    await once(probe, 'connect');
    probe.destroy();
    throw new Error('another process listens there');
  } catch (error) {
    if (codeOf(error) === 'ECONNREFUSED') await rm(path);
    else if (codeOf(error) !== 'ENOENT') throw error;
  }
}
