import { z } from 'zod';
import { KUBEADM_ANNOTATIONS } from '../../api/kubeadm/keys.ts';
import { hasAnnotation } from '../../api/lifecycle/contract.ts';
import { ANNOTATIONS } from '../../api/lifecycle/keys.ts';
import { isBeingDeleted, timestamp, type KubeObject } from '../../kube/object.ts';
import { needsRemediation } from '../machines.ts';
import { memberOf } from './health.ts';
import { whyIndispensable } from './membership.ts';
import { nameOf, wait, type Remediation, type Replica, type Situation, type Step } from './situation.ts';

const MIN_HEALTHY_SECONDS = 3600;
const record = z.object({
  machine: z.string(),
  timestamp: z.iso.datetime({ offset: true }),
  retryCount: z.int().min(0),
});

/** Deletes the worst of the Machines that failed a health check and can go, or says why the worst cannot. */
export function planRemediation(situation: Situation): Step | undefined {
  const steps = situation.replicas
    .filter(({ machine }) => needsRemediation(machine) && !isBeingDeleted(machine))
    .toSorted((left, right) => rankOf(left, situation) - rankOf(right, situation))
    .map((replica): Step => {
      const remediation = attemptFor(replica, situation);
      const why = typeof remediation === 'string' ? remediation : whyUnsafe(replica, situation);
      if (why || typeof remediation === 'string') {
        return wait(`${nameOf(replica)} cannot be replaced, as ${why}`);
      }
      return { action: 'delete', machine: replica.machine, remediation };
    });
  return steps.find(({ action }) => action === 'delete') ?? steps[0];
}

/** Undefined also if the annotation was damaged, which must not stop every repair. */
export function remediationIn({ metadata }: KubeObject, annotation: string): Remediation | undefined {
  const text = metadata.annotations?.[annotation];
  try {
    return text ? record.parse(JSON.parse(text)) : undefined;
  } catch {
    return undefined;
  }
}

function rankOf({ machine, problem }: Replica, { members }: Situation): number {
  const member = Array.isArray(members) ? memberOf(machine, members) : undefined;
  return [
    hasAnnotation(machine, ANNOTATIONS.remediateMachine),
    !machine.status?.nodeRef,
    Array.isArray(members) && (!member || member.problem),
    problem,
    true,
  ].findIndex(Boolean);
}

/** A replacement that fails soon is another attempt at the same repair, and those are limited. */
function attemptFor({ machine }: Replica, { controlPlane, now }: Situation): Remediation | string {
  const {
    maxRetry = Infinity,
    retryPeriodSeconds = 0,
    minHealthyPeriodSeconds = MIN_HEALTHY_SECONDS,
  } = controlPlane.spec.remediation ?? {};
  const attempt = { machine: machine.metadata.name, timestamp: timestamp(now), retryCount: 0 };
  const last = remediationIn(machine, KUBEADM_ANNOTATIONS.remediationFor);
  const seconds = (now - Date.parse(last?.timestamp ?? '')) / 1000;
  if (!last || seconds >= Math.max(minHealthyPeriodSeconds, retryPeriodSeconds)) return attempt;
  if (last.retryCount >= maxRetry) return `remediation.maxRetry (${maxRetry}) is reached`;
  if (seconds < retryPeriodSeconds) {
    return `remediation.retryPeriodSeconds have not passed since ${last.timestamp}`;
  }
  return { ...attempt, retryCount: last.retryCount + 1 };
}

function whyUnsafe({ machine }: Replica, situation: Situation): string | undefined {
  const { isInitialized, replicas } = situation;
  if (!isInitialized) return undefined;
  if (replicas.length === 1) return 'it is the only one';
  const joining = replicas.find(
    (other) =>
      !other.machine.status?.nodeRef && !needsRemediation(other.machine) && !isBeingDeleted(other.machine),
  );
  return joining ? `${nameOf(joining)} is still joining` : whyIndispensable(situation, machine);
}
