import { onAbort } from '../../kube/clock.ts';
import { Backlog, MEMBER_BACKLOG } from './backlog.ts';
import type { Tunnel } from './tunnel.ts';

/** What one server has of one member: its agents' tunnels, and the dials and connections that use them. */
export class Line {
  readonly tunnels = new Set<Tunnel>();
  readonly backlog: Backlog;
  /** Those that are open and those being dialled. */
  connections = 0;
  readonly #waiting = new Set<() => void>();

  constructor(overall: Backlog) {
    this.backlog = new Backlog(MEMBER_BACKLOG, overall);
  }

  add(tunnel: Tunnel): void {
    this.tunnels.add(tunnel);
    for (const wake of this.#waiting) wake();
  }

  /** The tunnel for a new stream: a sound one before a draining one before a suspect one, then the least busy. */
  best(except: ReadonlySet<Tunnel>): Tunnel | undefined {
    return [...this.tunnels]
      .filter((tunnel) => tunnel.link.isOpen && !tunnel.isRetired && !except.has(tunnel))
      .toSorted((a, b) => rank(a) - rank(b) || a.link.streams - b.link.streams)[0];
  }

  /** Resolves when an agent connects or the signal aborts. */
  nextTunnel(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waiting.delete(wake);
        unlink();
        resolve();
      };
      const unlink = onAbort(signal, wake);
      this.#waiting.add(wake);
    });
  }
}

function rank(tunnel: Tunnel): number {
  return 2 * Number(tunnel.isSuspect) + Number(tunnel.isDraining);
}
