import type { ClusterConfig } from '../../kube/config.ts';
import { pairIn } from '../../kube/secrets.ts';
import type { Connection } from '../../runtime/connection.ts';
import type { Scope } from '../../runtime/scope.ts';
import { createTargets } from '../gateway/targets.ts';
import { startTunnelAgent } from '../tunnel/agent.ts';
import { keepIdentity } from './agent-identity.ts';
import { AgentState } from './agent-state.ts';

export interface AttendOptions {
  /** The member, as the agent's ServiceAccount. */
  config: ClusterConfig;
  egressSocket: string | undefined;
}

/** One replica of a member's tunnel agent. It is ready while it has a tunnel. */
export function attendTunnel(scope: Scope, cluster: Connection, options: AttendOptions): void {
  const state = new AgentState(scope, cluster);
  const agent = startTunnelAgent(scope, {
    ...createTargets(scope, {
      ...options,
      exposed: () => state.settings()?.exposed ?? [],
      serviceAuthorities: () => state.serviceAuthorities(),
    }),
    credentials() {
      const [entrypoint, identity] = [state.settings()?.entrypoint, pairIn(state.identity())];
      return entrypoint && identity && { entrypoint, identity };
    },
    onRefused: ({ certificate }) => onRefused(certificate),
  });
  const onRefused = keepIdentity(scope, state, () => agent.problem() === undefined);
  state.subscribe(scope, () => agent.refresh());
  scope.check('ready', () => state.objection() ?? agent.problem());
}
