import type { Pod } from '../../kube/kinds.ts';
import { findCondition } from '../../runtime/conditions.ts';
import type { Sighting } from './observer.ts';

/** How a policy stands with the pods of its server. */
export type Standing =
  | { type: 'served' }
  /** Its pods have not been asked yet. */
  | { type: 'unknown' }
  | { type: 'loading' }
  | { type: 'down'; message: string }
  | { type: 'failed'; message: string; isEarlierServing: boolean };

export interface Evidence {
  id: string;
  /** Of the entry that the policy should have. */
  revision: string;
  /** The resourceVersion of the ConfigMap, if that has this entry. */
  configVersion: string | undefined;
  sightings: Sighting[] | undefined;
  /** Why no pod is ready. */
  whyDown: string;
}

/** A policy is served only if every pod that gets requests serves it. */
export function standingOf({ id, revision, configVersion, sightings, whyDown }: Evidence): Standing {
  if (!sightings) return { type: 'unknown' };
  if (sightings.length === 0) return { type: 'down', message: whyDown };
  const each = sightings.map((sighting): Standing => {
    if ('unreachable' in sighting) return { type: 'down', message: sighting.unreachable };
    if ('silent' in sighting) {
      return {
        type: configVersion && sighting.silent.configVersion === configVersion ? 'served' : 'loading',
      };
    }
    const state = Object.hasOwn(sighting.report.policies, id) ? sighting.report.policies[id] : undefined;
    if (state?.revision !== revision || state.state === 'loading') return { type: 'loading' };
    if (state.state === 'loaded') return { type: 'served' };
    return {
      type: 'failed',
      message: state.message ?? '',
      isEarlierServing: state.isEarlierServing ?? false,
    };
  });
  const rank = (standing: Standing): number =>
    ['failed', 'down', 'loading', 'served'].indexOf(standing.type) -
    Number(standing.type === 'failed' && !standing.isEarlierServing);
  return each.reduce((worst, standing) => (rank(standing) < rank(worst) ? standing : worst));
}

/** What keeps one of these pods from being ready, in the words of the scheduler or the kubelet. */
export function troubleOf(pods: Pod[]): string | undefined {
  const troubles = pods.flatMap(({ metadata, status }) => {
    const [container] = status?.containerStatuses ?? [];
    const scheduled = findCondition(status, 'PodScheduled');
    const { reason, message } = container?.state?.waiting ?? (scheduled?.status === 'False' ? scheduled : {});
    if (!reason || (reason === 'ContainerCreating' && !message)) return [];
    const lastWords = container?.lastState?.terminated?.message?.trim().split('\n').at(-1);
    return `The pod ${metadata.name} is in ${reason}: ${lastWords ?? message ?? 'see its events'}`;
  });
  return troubles.toSorted()[0];
}
