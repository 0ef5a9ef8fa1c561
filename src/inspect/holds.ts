import { RemovalHold } from '../api/fleet/removal-hold.ts';
import { copiesListedIn } from '../delivery/brake/hold-specs.ts';
import type { Client } from '../kube/client.ts';
import { compareText } from '../kube/json.ts';

export type HoldSummary = RemovalHold['spec'] & { name: string; since: string | undefined };

export function summariseHold({ metadata, spec }: RemovalHold): HoldSummary {
  return { name: metadata.name, since: metadata.creationTimestamp, ...spec };
}

/** Oldest first. With a namespace, those that list it or something in it. */
export async function readHolds(fleet: Client, namespace?: string): Promise<HoldSummary[]> {
  const isAbout = ({ removals }: HoldSummary): boolean =>
    removals.some((held) => (held.kind === 'Namespace' ? held.name : held.namespace) === namespace);
  return (await fleet.list(RemovalHold)).items
    .map(summariseHold)
    .filter((hold) => namespace === undefined || isAbout(hold))
    .toSorted((left, right) => compareText(`${left.since} ${left.name}`, `${right.since} ${right.name}`));
}

/** The holds that wait for a decision, by the `copyKey` of each copy that they list. */
export function holdsByCopy(holds: HoldSummary[]): Map<string, HoldSummary> {
  return new Map(
    holds
      .filter(({ decision }) => !decision)
      .flatMap((hold) => copiesListedIn(hold).map((key) => [key, hold] as const)),
  );
}
