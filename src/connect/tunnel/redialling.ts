import { backoff } from '../../kube/clock.ts';

/** What an agent knows of one of its tunnels. */
export interface Standing {
  /** The replica at its other end. */
  id: string;
  /** The replicas that this one knows of. */
  replicas: string[];
  isStopping: boolean;
  /** It is to be replaced: it was made with other credentials, or the server has asked. */
  isOutdated: boolean;
}

/** The replicas that need no new tunnel. */
export function covered(tunnels: Standing[]): string[] {
  return [...new Set(tunnels.filter(({ isOutdated }) => !isOutdated).map(({ id }) => id))];
}

/** Every replica that a running one knows of. They learn of a change at different times. */
export function wanted(tunnels: Standing[]): string[] {
  const sources = tunnels.filter(({ isOutdated, isStopping }) => !isOutdated && !isStopping);
  return [...new Set(sources.flatMap(({ id, replicas }) => [id, ...replicas]))].toSorted();
}

export function isComplete(tunnels: Standing[]): boolean {
  const [have, want] = [covered(tunnels), wanted(tunnels)];
  return want.length > 0 && want.every((id) => have.includes(id));
}

/** After reaching a replica that it has already. Which one answers is chance, so the first tries are quick. */
export function delayAfterDuplicate(misses: number, replicas: number): number {
  const surplus = misses - 3 * replicas;
  return surplus <= 0 ? jittered(40) : backoff(surplus / Math.max(replicas, 4), 250, 30_000);
}

export function delayAfterFailure(failures: number, wasRefused: boolean): number {
  return jittered(wasRefused ? backoff(failures, 1000, 30_000) : backoff(failures, 200, 8000));
}

/** Spreads out the agents that have all lost, or heard of, the same replica. */
export function jittered(milliseconds: number): number {
  return milliseconds * (0.25 + 0.75 * Math.random());
}
