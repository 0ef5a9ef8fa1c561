import type { MemberStatus } from '../api/work/binding.ts';
import type { Work } from '../api/work/work.ts';
import { appliedCondition } from '../delivery/work-status.ts';
import { sameJson } from '../kube/json.ts';
import { isBeingDeleted } from '../kube/object.ts';
import { findCondition } from '../runtime/conditions.ts';
import type { OverrideFailure } from './override.ts';

/** What one member has said about its copy of a template. */
export interface Report extends MemberStatus {
  applied: boolean;
  /** Its executor has yet to answer, and will soon. */
  pending: boolean;
}

/** A member counts as applied only for the manifest that it should have now, not for an earlier one. */
export function reportOf(clusterName: string, desired: Work, stored: Work | undefined): Report {
  if (!stored || isBeingDeleted(stored)) return { clusterName, applied: false, pending: true };
  const seen = lastSeen(clusterName, stored);
  const answer = appliedCondition(stored);
  if (!sameJson(stored.spec.workload, desired.spec.workload)) {
    return {
      ...seen,
      applied: false,
      pending: false,
      appliedMessage: 'The copy is of an earlier version of the template',
    };
  }
  const dispatching = findCondition(stored.status, 'Dispatching');
  if (
    !answer &&
    dispatching?.status === 'False' &&
    dispatching.observedGeneration === stored.metadata.generation
  ) {
    return {
      ...seen,
      applied: false,
      pending: false,
      appliedMessage: `The Work ${stored.metadata.name} is suspended`,
    };
  }
  return {
    ...seen,
    applied: answer?.status === 'True',
    pending: !answer,
    appliedMessage: answer?.status === 'False' ? answer.message : undefined,
  };
}

/** The member keeps whatever copy it had. */
export function blockedReport({ member, message }: OverrideFailure, stored: Work | undefined): Report {
  return { ...lastSeen(member, stored), applied: false, pending: false, appliedMessage: message };
}

function lastSeen(clusterName: string, stored: Work | undefined): MemberStatus {
  const [entry] = stored?.status?.manifestStatuses ?? [];
  return { clusterName, health: entry?.health ?? 'Unknown', status: entry?.status };
}
