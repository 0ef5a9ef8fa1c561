import type { Scope } from '../../runtime/scope.ts';
import type { Tunnel } from './tunnel.ts';

const PROBE_INTERVAL_MS = 8000;
const RETRY_INTERVAL_MS = 2000;
const REACHABLE_FOR_MS = 15_000;

/** Knows which members' API servers have lately answered through a tunnel. */
export class Reachability {
  readonly #scope: Scope;
  readonly #onChange: () => void;
  /** Each member's value cancels its expiry. */
  readonly #reachable = new Map<string, () => void>();

  constructor(scope: Scope, onChange: () => void) {
    this.#scope = scope;
    this.#onChange = onChange;
    scope.defer(() => {
      for (const cancelExpiry of this.#reachable.values()) cancelExpiry();
      this.#reachable.clear();
    });
  }

  members(): string[] {
    return [...this.#reachable.keys()].toSorted();
  }

  /** Probes through the tunnel now, and then for as long as it is in use. */
  watch(tunnel: Tunnel): void {
    const { clock, log } = this.#scope.services;
    const { member, expiresAt } = tunnel.peer;
    let cancelTimer: (() => void) | undefined;
    let lastProblem: string | undefined;
    const probe = async (): Promise<void> => {
      if (clock.now() > expiresAt) tunnel.retire();
      if (tunnel.isRetired) return;
      const problem = await tunnel.probe();
      if (!tunnel.link.isOpen) return;
      if (!problem) this.#confirm(member);
      else if (!lastProblem) log.warn({ member }, `The member's API server does not answer: ${problem}`);
      lastProblem = problem;
      // The jitter spreads out members that connected together.
      const interval = (problem ? RETRY_INTERVAL_MS : PROBE_INTERVAL_MS) * (1 - Math.random() / 8);
      cancelTimer = clock.after(interval, start);
    };
    function start(): void {
      probe().catch(() => tunnel.link.destroy('it cannot carry a probe'));
    }
    start();
    void tunnel.link.closed.then(() => cancelTimer?.());
  }

  forget(member: string): void {
    this.#reachable.get(member)?.();
    if (this.#reachable.delete(member)) this.#onChange();
  }

  #confirm(member: string): void {
    const cancelExpiry = this.#reachable.get(member);
    cancelExpiry?.();
    const expiry = this.#scope.services.clock.after(REACHABLE_FOR_MS, () => this.forget(member));
    this.#reachable.set(member, expiry);
    if (!cancelExpiry) this.#onChange();
  }
}
