import { once } from 'node:events';
import { stat } from 'node:fs/promises';
import { createServer } from 'node:net';
import { codeOf } from '../kube/errors.ts';

/** Runs one command at a time on a sandbox. The lock is an abstract socket, which the kernel frees after any crash. */
export function withLock<T>(home: string, command: () => Promise<T>): Promise<T> {
  const refusal = `Another fleetkeel command is starting or stopping the sandbox in ${home}; wait for it`;
  return holding('sandbox', home, refusal, command);
}

export function withProviderLock<T>(home: string, provider: () => Promise<T>): Promise<T> {
  return holding(
    'provider',
    home,
    `A local provider is running for the sandbox in ${home} already`,
    provider,
  );
}

async function holding<T>(
  name: string,
  home: string,
  refusal: string,
  command: () => Promise<T>,
): Promise<T> {
  const { dev, ino } = await stat(home);
  const lock = createServer((socket) => socket.destroy());
  try {
    await once(lock.listen(`\0fleetkeel-${name}-${dev}-${ino}`), 'listening');
  } catch (cause) {
    if (codeOf(cause) !== 'EADDRINUSE') throw cause;
    throw new Error(refusal, { cause });
  }
  try {
    return await command();
  } finally {
    lock.close();
  }
}
