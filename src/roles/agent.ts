import { FIELD_MANAGER } from '../delivery/identity.ts';
import { startDuties } from '../members/pull/agent-duties.ts';
import { followState, whileRegistered } from '../members/pull/agent-link.ts';
import { ACCOUNT_NAMESPACE } from '../members/token.ts';
import { Connection } from '../runtime/connection.ts';
import { runControllers, runReplica, type ManagerOptions } from '../runtime/manager.ts';

export interface AgentOptions extends Pick<ManagerOptions, 'config' | 'listen' | 'log' | 'clock'> {
  /** The Secret that `register` made. The Lease by which replicas take turns has the same name. */
  secretName: string;
  leaderIdentity?: string | undefined;
}

// Longer than the controllers get to finish, so that there is time to give up the Lease after that.
const GRACE_MS = 10_000;
const CONTROLLERS_GRACE_MS = 3000;

/**
 * The agent of a pull member, with `config` naming that member. Its replicas elect one there, since it must work on
 * without the fleet API. Each keeps its own copy of the Works, which therefore outlasts a lost election.
 */
export function runAgent(options: AgentOptions, signal: AbortSignal): Promise<void> {
  const { config, secretName: name, leaderIdentity: identity } = options;
  const at = { namespace: ACCOUNT_NAMESPACE, name };
  return runReplica({ ...options, name: FIELD_MANAGER, signal, graceMs: GRACE_MS }, (replica) => {
    const own = new Connection(replica, config, { critical: false });
    followState(replica, own, at, (linked, link) => {
      const election = { config, leaderElection: { ...at, identity }, graceMs: CONTROLLERS_GRACE_MS };
      linked.spawn((stop) =>
        runControllers(linked.services, { ...election, signal: stop }, (term) =>
          whileRegistered(term, own.client, link, (scope) => startDuties(scope, config, link)),
        ),
      );
    });
  });
}
