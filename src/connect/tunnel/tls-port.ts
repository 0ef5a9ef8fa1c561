import { constants } from 'node:crypto';
import { createServer, type Server, type Socket } from 'node:net';
import { createServer as createTlsServer, type Server as TlsServer, type TLSSocket } from 'node:tls';
import type { Scope } from '../../runtime/scope.ts';
import type { PortCredentials } from './ends.ts';

const ADMISSION_LIMIT_MS = 10_000;
const MOST_STRANGERS = 1024;
const MOST_STRANGERS_PER_ADDRESS = 256;

/** A connection that has been through the TLS handshake, whether or not its certificate is any good. */
export interface Caller {
  socket: TLSSocket;
  /** The TCP connection under it. */
  transport: Socket;
  address: string;
  /** Until this is called, the connection counts as a stranger's, and is closed when its time is up. */
  admit: () => void;
}

/** A port for mutual TLS whose credentials can change, with limits on those who have yet to prove themselves. */
export class TlsPort {
  readonly listener: Server;
  readonly #scope: Scope;
  readonly #tls: TlsServer;
  readonly #connections = new Set<Socket>();
  /** By both addresses, which is all that links a TLS socket to its transport in public. */
  readonly #strangers = new Map<string, Omit<Caller, 'socket'>>();
  readonly #strangersByAddress = new Map<string, number>();
  #hasCredentials = false;

  constructor(
    scope: Scope,
    options: { protocols: string[]; rejectUnauthorized: boolean },
    onCaller: (caller: Caller) => void,
  ) {
    this.#scope = scope;
    const { protocols: ALPNProtocols, rejectUnauthorized } = options;
    this.#tls = createTlsServer({ ALPNProtocols, requestCert: true, rejectUnauthorized }, (socket) => {
      socket.on('error', () => socket.destroy());
      const stranger = this.#strangers.get(endpointsOf(socket));
      if (stranger) onCaller({ ...stranger, socket });
      else socket.destroy();
    });
    this.#tls.on('tlsClientError', (_error, socket) => socket.destroy());
    const tcp = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 };
    this.listener = createServer(tcp, (transport) => this.#accept(transport));
    scope.defer(() => {
      this.listener.close();
      for (const transport of this.#connections) transport.destroy();
    });
  }

  setCredentials({ certificate, key, trusted }: PortCredentials): void {
    this.#tls.setSecureContext({
      cert: certificate,
      key,
      ca: trusted,
      minVersion: 'TLSv1.2',
      // A resumed session would skip the check of the certificate.
      secureOptions: constants.SSL_OP_NO_TICKET | constants.SSL_OP_NO_RENEGOTIATION,
    });
    this.#hasCredentials = true;
  }

  #accept(transport: Socket): void {
    transport.on('error', () => transport.destroy());
    const address = transport.remoteAddress ?? '';
    if (!this.#hasCredentials || !address) return void transport.destroy();
    if ((this.#strangersByAddress.get(address) ?? 0) >= MOST_STRANGERS_PER_ADDRESS) this.#dropOldest(address);
    else if (this.#strangers.size >= MOST_STRANGERS) this.#dropOldest();

    const endpoints = endpointsOf(transport);
    const cancelTimer = this.#scope.services.clock.after(ADMISSION_LIMIT_MS, () => transport.destroy());
    let isStranger = true;
    const admit = (): void => {
      if (!isStranger) return;
      isStranger = false;
      cancelTimer();
      this.#strangers.delete(endpoints);
      this.#countStranger(address, -1);
    };
    this.#strangers.set(endpoints, { transport, address, admit });
    this.#countStranger(address, 1);
    this.#connections.add(transport);
    transport.once('close', () => {
      admit();
      this.#connections.delete(transport);
    });
    this.#tls.emit('connection', transport);
  }

  /** To refuse the newest instead would let idle connections keep every agent out. */
  #dropOldest(from?: string): void {
    for (const { transport, address, admit } of this.#strangers.values()) {
      if (from !== undefined && address !== from) continue;
      admit();
      return void transport.destroy();
    }
  }

  #countStranger(address: string, change: number): void {
    const count = (this.#strangersByAddress.get(address) ?? 0) + change;
    if (count > 0) this.#strangersByAddress.set(address, count);
    else this.#strangersByAddress.delete(address);
  }
}

function endpointsOf(socket: Socket): string {
  return `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress}`;
}
