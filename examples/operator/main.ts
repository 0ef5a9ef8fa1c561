import { loadConfig } from 'fleetkeel/kube';
import { runManager, shutdownSignal } from 'fleetkeel/runtime';
import { startOperator } from './operator.ts';

try {
  const config = loadConfig();
  await runManager(
    {
      name: 'web-app-operator',
      config,
      signal: shutdownSignal(),
      leaderElection: { name: 'web-app-operator', namespace: config.namespace ?? 'default' },
      listen: { host: process.env.HEALTH_HOST, port: Number(process.env.HEALTH_PORT ?? 8081) },
    },
    startOperator,
  );
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
