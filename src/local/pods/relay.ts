import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Scope } from '../../runtime/scope.ts';
import type { Target } from './routes.ts';

/** Connects to the first target that accepts. */
export async function dialFirst(targets: Target[]): Promise<Socket | undefined> {
  for (const target of targets) {
    const socket = connect({ ...target, allowHalfOpen: true, noDelay: true });
    socket.on('error', () => socket.destroy());
    const [outcome] = await Promise.allSettled([once(socket, 'connect')]);
    if (outcome.status === 'fulfilled') return socket;
  }
  return undefined;
}

/** Carries bytes both ways. Each direction ends by itself, and a failure of either side ends both. */
export function splice(left: Duplex, right: Duplex): void {
  for (const [from, to] of [
    [left, right],
    [right, left],
  ] as const) {
    if (from.destroyed) to.destroy();
    from.on('close', () => (from.readableEnded && from.writableFinished) || to.destroy());
    from.pipe(to);
  }
}

/** Gives a function that takes charge of a connection: its errors close it, and so does the end of the scope. */
export function connectionKeeper(scope: Scope): (socket: Duplex) => void {
  const open = new Set<Duplex>();
  scope.defer(() => open.forEach((socket) => socket.destroy()));
  return (socket) => {
    open.add(socket);
    socket.on('error', () => socket.destroy()).on('close', () => open.delete(socket));
  };
}
