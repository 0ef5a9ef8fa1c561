import { servePolicies, type ServerOptions } from '../policy/server/serve.ts';
import { runAlone, type ManagerOptions } from '../runtime/manager.ts';

// For requests under way, within the 30 s that a pod gets.
const GRACE_MS = 20_000;

/** Answers admission reviews. It needs a cluster only for policies that read one. */
export function runPolicyServer(
  options: ServerOptions & Pick<ManagerOptions, 'listen' | 'log'>,
  signal: AbortSignal,
): Promise<void> {
  return runAlone({ ...options, name: 'fleetkeel-policy-server', signal, graceMs: GRACE_MS }, (scope) =>
    servePolicies(scope, options),
  );
}
