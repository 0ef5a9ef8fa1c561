// The nodes of one of a sandbox's clusters. See `nodesCommand`.
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { loadConfig } from '../../kube/kubeconfig.ts';
import { runManager } from '../../runtime/manager.ts';
import { shutdownSignal } from '../../runtime/shutdown.ts';
import { simulateNodes, simulateRegisteredNodes, type PodRunner } from '../../testing/simulated-nodes.ts';
import { serveEgress } from './egress.ts';
import { isOwnPod } from './own-pods.ts';
import type { Runner } from './runner.ts';

const [home = '', clusterFolder = '', prefix = '', count] = process.argv.slice(2);
const config = loadConfig({ path: join(clusterFolder, 'admin.kubeconfig') });
const folder = join(clusterFolder, 'pods');
const socket = `${config.name}.egress`;

// With no grace period, pods are still asked to end, and this process lasts until they have.
const options = { name: 'simulated-kubelet', config, signal: shutdownSignal(), graceMs: 0 };
await runManager(options, async (scope, cluster) => {
  // Most clusters never have a pod of ours, and load and watch nothing for one.
  let runner: Promise<Runner> | undefined;
  async function load(): Promise<Runner> {
    const [{ Runner }, { Processes }] = await Promise.all([import('./runner.ts'), import('../processes.ts')]);
    const access = { name: config.name, server: config.server, ca: config.ca, egressSocket: resolve(socket) };
    const host = { client: cluster.client, access, processes: new Processes(home), prefix, folder };
    return new Runner(scope, cluster, host, (pod) => controller.enqueue(pod));
  }

  await serveEgress(scope, socket, async (host, port) => (await runner)?.open(host, port));
  const hook: PodRunner = {
    takes: isOwnPod,
    reconcile: async (pod, context) => (await (runner ??= load())).reconcile(pod, context),
  };
  const controller =
    count === 'registered'
      ? simulateRegisteredNodes(scope, cluster, hook)
      : simulateNodes(scope, cluster, Number(count), hook);
  if (existsSync(folder) && readdirSync(folder).length > 0) await (runner ??= load());
});
