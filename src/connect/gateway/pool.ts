import { Agent, type ClientRequest } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Clock } from '../../kube/clock.ts';
import type { Scope } from '../../runtime/scope.ts';

const IDLE_LIMIT_MS = 10_000;
// A tunnel that is being replaced waits for its streams, so none may be reused for ever.
const AGE_LIMIT_MS = 60_000;
const IDLE_PER_DESTINATION = 8;

/** Keeps connections, which may be any streams, between requests. A request names its own way to `connect`. */
export class Pool extends Agent {
  readonly #clock: Clock;
  readonly #openedAt = new WeakMap<Duplex, number>();
  readonly #wakers = new WeakMap<Duplex, () => void>();

  constructor(scope: Scope) {
    super({ keepAlive: true, maxFreeSockets: IDLE_PER_DESTINATION });
    this.#clock = scope.services.clock;
    scope.defer(() => this.destroy());
  }

  override createConnection(
    options: object,
    deliver: (error: Error | null, stream: Duplex) => void,
  ): undefined {
    (options as { connect: () => Promise<Duplex> }).connect().then(
      (stream) => {
        this.#openedAt.set(stream, this.#clock.now());
        // Node calls this on each reuse, and only sockets have it.
        deliver(null, 'ref' in stream ? stream : Object.assign(stream, { ref: () => stream }));
      },
      deliver as (error: Error) => void,
    );
  }

  override keepSocketAlive(stream: Duplex): boolean {
    const age = this.#clock.now() - (this.#openedAt.get(stream) ?? 0);
    if (age >= AGE_LIMIT_MS || stream.readableEnded) return false;
    const drop = (): void => void stream.destroy();
    const cancelTimer = this.#clock.after(IDLE_LIMIT_MS, drop, { background: true });
    // Bytes that nobody asked for would be taken for the answer to the next caller.
    stream.on('data', drop).on('end', drop).on('close', cancelTimer);
    this.#wakers.set(stream, () => {
      cancelTimer();
      stream.off('data', drop).off('end', drop).off('close', cancelTimer);
    });
    return true;
  }

  override reuseSocket(stream: Duplex, request: ClientRequest): void {
    this.#wakers.get(stream)?.();
    super.reuseSocket(stream, request);
  }
}
