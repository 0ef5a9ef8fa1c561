import type { DeploymentCondition, DeploymentStatus } from 'kubernetes-types/apps/v1.js';
import type { Deployment } from '../kube/kinds.ts';
import { findCondition } from '../runtime/conditions.ts';
import type { Report } from './reports.ts';

type CopyStatus = DeploymentStatus & { generation?: number };
type Fact = Pick<DeploymentCondition, 'type' | 'status' | 'reason' | 'message'>;

const COUNTERS = [
  'replicas',
  'updatedReplicas',
  'readyReplicas',
  'availableReplicas',
  'unavailableReplicas',
] as const;

/** The members' statuses as one, such that `kubectl rollout status` succeeds only when it would on every member. */
export function sumDeploymentStatus(
  template: Deployment,
  reports: Report[],
  before: DeploymentStatus,
  now: string,
): DeploymentStatus {
  const sums: DeploymentStatus = {};
  // The server leaves zeros out, and a status that differs from the stored one would be written again.
  for (const counter of COUNTERS) {
    sums[counter] = reports.reduce((sum, report) => sum + (statusOf(report)[counter] ?? 0), 0) || undefined;
  }

  const progress = progressOf(reports);
  const isSeenByAll = reports.length > 0 && reports.every(isObserved);
  // With duplicated replicas, one member's pods can add up to the template's count while another has none yet.
  const wouldMislead = progress.reason === 'ReplicaSetUpdated' && looksComplete(template, sums);
  const generation = template.metadata.generation ?? 1;
  const isCurrent = progress.reason === 'ProgressDeadlineExceeded' || (isSeenByAll && !wouldMislead);
  const observedGeneration = isCurrent
    ? generation
    : Math.min(before.observedGeneration ?? 0, generation - 1);

  const conditions = [availabilityOf(reports), progress].map((fact) =>
    stamped(fact, findCondition(before, fact.type), now),
  );
  return { ...sums, observedGeneration: observedGeneration || undefined, conditions };
}

function statusOf({ status }: Report): CopyStatus {
  return status ?? {};
}

function isObserved(report: Report): boolean {
  const { generation = Infinity, observedGeneration = 0 } = statusOf(report);
  return report.applied && observedGeneration >= generation;
}

function looksComplete(
  { spec }: Deployment,
  { replicas = 0, updatedReplicas = 0, availableReplicas = 0 }: DeploymentStatus,
): boolean {
  return (
    updatedReplicas >= (spec?.replicas ?? 1) &&
    replicas <= updatedReplicas &&
    availableReplicas >= updatedReplicas
  );
}

function progressOf(reports: Report[]): Fact {
  const type = 'Progressing';
  const stuck = reports.filter(
    (report) =>
      isObserved(report) && findCondition(statusOf(report), type)?.reason === 'ProgressDeadlineExceeded',
  );
  if (stuck.length > 0) {
    return {
      type,
      status: 'False',
      reason: 'ProgressDeadlineExceeded',
      message: `The rollout timed out on ${namesOf(stuck)}`,
    };
  }

  const failed = reports.find(({ appliedMessage }) => appliedMessage !== undefined);
  if (failed) {
    return {
      type,
      status: 'False',
      reason: 'AppliedFailed',
      message: `${failed.clusterName}: ${failed.appliedMessage}`,
    };
  }
  if (reports.length === 0) {
    return {
      type,
      status: 'False',
      reason: 'NoClusterFit',
      message: 'It is placed on no member; its ResourceBinding says why',
    };
  }

  const behind = reports.filter((report) => !isObserved(report) || report.health !== 'Healthy');
  if (behind.length > 0) {
    return { type, status: 'True', reason: 'ReplicaSetUpdated', message: `Waiting for ${namesOf(behind)}` };
  }
  return { type, status: 'True', reason: 'NewReplicaSetAvailable', message: 'Rolled out on every member' };
}

function availabilityOf(reports: Report[]): Fact {
  const type = 'Available';
  const lacking = reports.filter((report) => findCondition(statusOf(report), type)?.status !== 'True');
  if (reports.length > 0 && lacking.length === 0) {
    return { type, status: 'True', reason: 'MinimumReplicasAvailable', message: 'Available on every member' };
  }
  return {
    type,
    status: 'False',
    reason: 'MinimumReplicasUnavailable',
    message: `Not available on ${namesOf(lacking) || 'any member'}`,
  };
}

function namesOf(reports: Report[]): string {
  const names = reports
    .slice(0, 5)
    .map(({ clusterName }) => clusterName)
    .join(', ');
  return reports.length > 5 ? `${names} and ${reports.length - 5} more` : names;
}

function stamped(fact: Fact, before: DeploymentCondition | undefined, now: string): DeploymentCondition {
  const isSame = before?.status === fact.status;
  if (isSame && before.reason === fact.reason && before.message === fact.message) return before;
  return { ...fact, lastUpdateTime: now, lastTransitionTime: isSame ? before.lastTransitionTime : now };
}
