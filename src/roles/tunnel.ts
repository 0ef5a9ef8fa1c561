import type { AttendOptions } from '../connect/proxy/attend.ts';
import type { ServeOptions } from '../connect/proxy/serve.ts';
import { Connection } from '../runtime/connection.ts';
import { runReplica, type ManagerOptions } from '../runtime/manager.ts';
import type { Scope } from '../runtime/scope.ts';

type Options = Pick<ManagerOptions, 'config' | 'listen' | 'log'>;

// For open streams to finish, within the 30 s that a pod gets.
const GRACE_MS = 25_000;

/** The tunnel's server, with `config` naming the management API and the server's namespace. */
export async function runTunnelServer(options: Options & ServeOptions, signal: AbortSignal): Promise<void> {
  const { serveTunnel } = await import('../connect/proxy/serve.ts');
  return run('fleetkeel-tunnel-server', options, signal, (scope, cluster) =>
    serveTunnel(scope, cluster, options),
  );
}

/** The tunnel's agent, with `config` naming its member and its namespace. */
export async function runTunnelAgent(options: Options & AttendOptions, signal: AbortSignal): Promise<void> {
  const { attendTunnel } = await import('../connect/proxy/attend.ts');
  return run('fleetkeel-tunnel-agent', options, signal, (scope, cluster) =>
    attendTunnel(scope, cluster, options),
  );
}

/** A restart would not mend the API server, and would cut every stream. */
function run(
  name: string,
  options: Options,
  signal: AbortSignal,
  start: (scope: Scope, cluster: Connection) => void | Promise<void>,
): Promise<void> {
  return runReplica({ ...options, name, signal, graceMs: GRACE_MS }, (scope) =>
    start(scope, new Connection(scope, options.config, { critical: false })),
  );
}
