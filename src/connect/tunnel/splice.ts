import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { connectionReset } from './stream.ts';

/**
 * Joins two connections. Each direction ends by itself, and an abort of one aborts the other.
 * If `outer` is TLS, `transport` is the TCP connection under it.
 */
export function splice(tunnelled: Duplex, outer: Duplex, transport: Duplex = outer): void {
  outer.allowHalfOpen = true;
  whenAborted(tunnelled, () => abort(outer, transport));
  whenAborted(outer, () => tunnelled.destroy());
  tunnelled.pipe(outer);
  outer.pipe(tunnelled);
}

function whenAborted(connection: Duplex, callback: () => void): void {
  function check(): void {
    if (!connection.readableEnded || !connection.writableFinished) callback();
  }
  connection.on('error', () => connection.destroy());
  if (connection.destroyed) check();
  else connection.once('close', check);
}

/** Closes so that the peer sees an error, where the transport can tell it one. */
export function abort(connection: Duplex, transport: Duplex = connection): void {
  connection.on('error', () => connection.destroy());
  // libuv refuses a reset while a shutdown is under way, and Node then leaks the descriptor.
  const isShuttingDown =
    connection.writableEnded && connection.writableLength === 0 && !connection.writableFinished;
  if (isTcp(transport) && !isShuttingDown) transport.resetAndDestroy();
  else connection.destroy(connectionReset('The connection through the tunnel was aborted'));
}

function isTcp(connection: Duplex): connection is Socket {
  if (!(connection instanceof Socket) || connection instanceof TLSSocket) return false;
  return !connection.destroyed && connection.remoteFamily !== undefined;
}
