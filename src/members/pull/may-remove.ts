import { Cluster } from '../../api/cluster/cluster.ts';
import { AGENT_LEASE } from '../../api/cluster/registration.ts';
import { Work } from '../../api/work/work.ts';
import { isMeantToRemove } from '../../delivery/retire-work.ts';
import type { Client } from '../../kube/client.ts';
import { ApiError, isConflict } from '../../kube/errors.ts';
import { Lease } from '../../kube/kinds.ts';
import { isBeingDeleted, typeMeta } from '../../kube/object.ts';
import type { AgentState } from './agent-state.ts';
import { registrationOf } from './grants.ts';

/**
 * Whether a deleted Work takes its copies along, by what the fleet API says now. An agent's cache may be days old,
 * so while it is cut off this throws, and nothing is deleted.
 */
export async function mayAgentRemove(
  fleet: Client,
  { member, registration }: Pick<AgentState, 'member' | 'registration'>,
  cached: Work,
): Promise<boolean> {
  const work = await fleet.find(Work, cached.metadata);
  if (!work || work.metadata.uid !== cached.metadata.uid) return false;
  // It may have been told to preserve its copies since, or the fleet API restored to before its deletion.
  if (work.metadata.generation !== cached.metadata.generation || !isBeingDeleted(work)) {
    throw new Error('The Work has changed since its deletion was seen');
  }
  // Read after the Work: a member is marked as leaving before its Works are deleted.
  if (registrationOf(await fleet.find(Cluster, { name: member })) !== registration) {
    throw new Error(`${member} is leaving or has registered again, so the Work is not this agent's to end`);
  }
  return isMeantToRemove(work, () => isTerminating(fleet, work.metadata.namespace));
}

/** An agent may not read its namespace, but a terminating one says so when it refuses a new object. */
async function isTerminating(fleet: Client, namespace: string | undefined): Promise<boolean> {
  try {
    await fleet.create({ ...typeMeta(Lease), metadata: { namespace, name: AGENT_LEASE } }, { dryRun: true });
    return false;
  } catch (error) {
    if (isConflict(error)) return false;
    const causes = error instanceof ApiError ? error.status.details?.causes : undefined;
    if (causes?.some(({ reason }) => reason === 'NamespaceTerminating')) return true;
    throw error;
  }
}
