import { once } from 'node:events';
import { Agent, get } from 'node:https';
import { connect, type Socket } from 'node:net';

export interface Backend {
  host: string;
  port: number;
}

interface Target extends Backend {
  /** Checks in a row that did not find it ready. A new one starts with as many as a dead one has. */
  misses: number;
  sockets: Set<Socket>;
}

const CONNECT_LIMIT_MS = 1500;
const CHECK_LIMIT_MS = 3000;
// One slow answer on a busy host must not cost every client its watches.
const MISSES_WHEN_DOWN = 3;

/** Spreads TCP connections over the API servers that are ready. While none is, any that accepts will do. */
export class Balancer {
  readonly #isReady: (backend: Backend) => Promise<boolean>;
  #targets: Target[] = [];
  #turn = 0;

  constructor(isReady = readyzCheck()) {
    this.#isReady = isReady;
  }

  /** Ends the connections to those that are left out. */
  setBackends(backends: Backend[]): void {
    const before = this.#targets;
    this.#targets = backends.map(
      (backend) =>
        before.find(({ host, port }) => host === backend.host && port === backend.port) ?? {
          ...backend,
          misses: MISSES_WHEN_DOWN,
          sockets: new Set(),
        },
    );
    before.filter((target) => !this.#targets.includes(target)).forEach(disconnect);
  }

  /** A server that is cut off from etcd keeps its connections and answers nothing, so its clients are sent on. */
  async check(): Promise<void> {
    await Promise.all(
      this.#targets.map(async (target) => {
        target.misses = (await this.#isReady(target)) ? 0 : target.misses + 1;
      }),
    );
    if (!this.#targets.some(({ misses }) => misses === 0)) return;
    this.#targets.filter(({ misses }) => misses >= MISSES_WHEN_DOWN).forEach(disconnect);
  }

  /** Never rejects: a client that no server takes is closed. */
  async serve(client: Socket): Promise<void> {
    // Each direction ends by itself, so an answer still arrives after its request has been closed.
    client.allowHalfOpen = true;
    client.setNoDelay().setKeepAlive(true, 5000);
    client.on('error', () => client.destroy());
    for (const target of this.#inOrder()) {
      const server = await dial(target);
      if (!server) continue;
      if (client.destroyed) return void server.destroy();
      target.sockets.add(server);
      server.on('close', () => {
        target.sockets.delete(server);
        if (!server.readableEnded) client.destroy();
      });
      client.on('close', () => client.readableEnded || server.destroy()).on('error', () => server.destroy());
      client.pipe(server).pipe(client);
      return;
    }
    client.destroy();
  }

  #inOrder(): Target[] {
    const ready = this.#targets.filter(({ misses }) => misses === 0);
    const first = this.#turn++ % (ready.length || 1);
    const others = this.#targets.filter(({ misses }) => misses > 0).toSorted((a, b) => a.misses - b.misses);
    return [...ready.slice(first), ...ready.slice(0, first), ...others];
  }
}

function disconnect({ sockets }: Target): void {
  for (const socket of sockets) socket.destroy();
}

async function dial({ host, port }: Backend): Promise<Socket | undefined> {
  const socket = connect({ host, port, allowHalfOpen: true, noDelay: true });
  socket.on('error', () => socket.destroy());
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_LIMIT_MS) });
    // A machine that is powered off closes nothing.
    return socket.setKeepAlive(true, 5000);
  } catch {
    return void socket.destroy();
  }
}

/** The certificate is not checked: nothing is sent, and each client checks it for itself. */
function readyzCheck(): (backend: Backend) => Promise<boolean> {
  // A handshake for each check would cost more than all the traffic.
  const agent = new Agent({ keepAlive: true, rejectUnauthorized: false });
  return ({ host, port }) =>
    new Promise((resolve) => {
      get({ host, port, path: '/readyz', agent, signal: AbortSignal.timeout(CHECK_LIMIT_MS) }, (response) => {
        // A server that lets no anonymous caller in can only show that it answers.
        resolve([200, 401].includes(response.resume().statusCode ?? 0));
      }).on('error', () => resolve(false));
    });
}
