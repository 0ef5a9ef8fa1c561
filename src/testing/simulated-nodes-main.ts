import { loadConfig } from '../kube/kubeconfig.ts';
import { runManager } from '../runtime/manager.ts';
import { shutdownSignal } from '../runtime/shutdown.ts';
import { simulateNodes } from './simulated-nodes.ts';

const [path, count] = process.argv.slice(2);
const options = {
  name: 'simulated-kubelet',
  config: loadConfig({ path }),
  signal: shutdownSignal(),
  graceMs: 0,
};
await runManager(options, (scope, cluster) => void simulateNodes(scope, cluster, Number(count)));
