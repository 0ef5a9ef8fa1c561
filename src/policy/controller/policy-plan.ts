import type { AnyPolicy } from '../../api/admission/policies.ts';
import type { NewCondition } from '../../runtime/conditions.ts';
import type { Standing } from './standing.ts';
import { failurePolicyOf } from './webhook.ts';

type Status = NonNullable<AnyPolicy['status']>;

export interface Plan {
  /** `hold` keeps what the webhook matches, because the server still answers as it did for that. */
  webhook: 'write' | 'hold' | 'remove';
  phase: Status['policyStatus'];
  reason: string;
  message: string;
}

export function withoutServer({ spec }: AnyPolicy, why: string): Plan {
  if (!spec.policyServer) {
    return {
      webhook: 'remove',
      phase: 'unscheduled',
      reason: 'NoPolicyServer',
      message: 'spec.policyServer is empty',
    };
  }
  return {
    webhook: 'remove',
    phase: 'scheduled',
    reason: 'NoPolicyServer',
    message: `The PolicyServer ${spec.policyServer} ${why}`,
  };
}

/**
 * A webhook is first written when the server can answer it. After that it stays through an outage, and its
 * failurePolicy decides: taking it away would let everything in.
 */
export function planPolicy(
  policy: AnyPolicy,
  standing: Exclude<Standing, { type: 'unknown' }>,
  isRegistered: boolean,
): Plan {
  const pending = { webhook: 'remove', phase: 'pending' } as const;
  switch (standing.type) {
    case 'served':
      return {
        webhook: 'write',
        phase: 'active',
        reason: 'PolicyActive',
        message: `It is in force, in ${policy.spec.mode} mode`,
      };
    case 'loading': {
      const news = { reason: 'Loading', message: 'Its server is loading it' };
      return isRegistered ? { webhook: 'hold', phase: 'active', ...news } : { ...pending, ...news };
    }
    case 'down': {
      const news = { reason: 'PolicyServerUnavailable', message: standing.message };
      return isRegistered ? { webhook: 'write', phase: 'active', ...news } : { ...pending, ...news };
    }
    case 'failed': {
      const reason = 'LoadFailed';
      if (isRegistered && standing.isEarlierServing) {
        return {
          webhook: 'hold',
          phase: 'active',
          reason,
          message: `${standing.message}. Its earlier version holds until the server restarts`,
        };
      }
      const failsClosed =
        isRegistered && policy.spec.mode === 'protect' && failurePolicyOf(policy) === 'Fail';
      if (!failsClosed) return { ...pending, reason, message: standing.message };
      const message = `${standing.message}. Every request that it matches is denied; mend it, or set mode: monitor`;
      return { webhook: 'write', phase: 'pending', reason, message };
    }
  }
}

/** An earlier version that still answers keeps its mode, except that it obeys `monitor` at once. */
export function modeInForce(
  { phase, reason }: Plan,
  written: AnyPolicy['spec']['mode'],
  before: Status['mode'],
): Status['mode'] {
  if (phase !== 'active') return 'unknown';
  const isTakenUp =
    reason === 'PolicyActive' ||
    reason === 'WebhookInvalid' ||
    (reason === 'LoadFailed' && written === 'monitor');
  return isTakenUp ? written : (before ?? 'unknown');
}

const truth = (value: boolean): NewCondition['status'] => (value ? 'True' : 'False');

/** Kubewarden's three, and `Ready`, which is true only while the policy holds exactly as it is written. */
export function conditionsOf({ phase, reason, message }: Plan, isConfigured: boolean): NewCondition[] {
  const isReady = reason === 'PolicyActive';
  return [
    { type: 'Ready', status: truth(isReady), reason, message },
    phase === 'active'
      ? { type: 'PolicyActive', status: 'True', reason: 'PolicyActive', message: 'Its webhook is registered' }
      : { type: 'PolicyActive', status: 'False', reason, message },
    {
      type: 'PolicyServerConfigurationUpToDate',
      status: truth(isConfigured),
      reason: isConfigured ? 'ConfigurationVersionMatch' : 'ConfigurationVersionMismatch',
      message: `Its server's ConfigMap ${isConfigured ? 'has' : 'lacks'} it`,
    },
    {
      type: 'PolicyUniquelyReachable',
      status: truth(isReady),
      reason: isReady ? 'LatestReplicaSetIsUniquelyReachable' : 'LatestReplicaSetIsNotUniquelyReachable',
      message: `${isReady ? 'Every' : 'Not every'} pod of its server answers for it`,
    },
  ];
}
