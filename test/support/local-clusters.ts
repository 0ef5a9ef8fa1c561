import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { conditionOf, isTrue } from '../../src/api/lifecycle/contract.ts';
import { Client, loadConfig, Node, Secret } from '../../src/kube/index.ts';
import { configInSecret } from '../../src/kube/secrets.ts';
import { Cluster } from '../../src/api/lifecycle/cluster.ts';
import { Machine } from '../../src/api/lifecycle/machine.ts';
import { Processes } from '../../src/local/processes.ts';
import { eventually } from '../../src/testing/index.ts';
import { run, succeeds } from './cli.ts';

/** Short ways to look at the clusters that the local provider has made in a sandbox of either kind. */
export function localClustersIn(home, limits) {
  const connect = (context) =>
    new Client(loadConfig({ path: join(home, 'kubeconfig'), context }), {
      fieldManager: 'test',
      timeoutMs: 10_000,
    });
  const management = connect('management');
  const processes = new Processes(home);
  return {
    management,
    processes,
    connect,
    until: (read, check) => eventually(read, check, limits),
    /** Waits until the condition has this status and reason, and gives its message. */
    async untilCondition(kind, at, type, status, reason) {
      const holds = (found) => found?.status === status && (!reason || found.reason === reason);
      return (await eventually(async () => conditionOf(await management.get(kind, at), type), holds, limits))
        .message;
    },
    /** Always by way of loopback. */
    async workload(at) {
      const config = configInSecret(await management.get(Secret, { ...at, name: `${at.name}-kubeconfig` }));
      const { annotations } = (await management.get(Cluster, at)).metadata;
      const server = annotations?.['fleetkeel.io/client-endpoint'] ?? config.server;
      if (!server.startsWith('https://127.0.0.1:')) throw new Error(`${server} is not on loopback`);
      const tlsServerName = new URL(config.server).hostname;
      return new Client({ ...config, server, tlsServerName }, { fieldManager: 'test', timeoutMs: 10_000 });
    },
    /** The processes and files of the objects whose ids start with this. */
    tracesOf(id) {
      const folders = ['run', 'logs', 'machines', 'provided'].filter((folder) =>
        readdirSync(home).includes(folder),
      );
      const files = folders.flatMap((folder) =>
        readdirSync(join(home, folder), { recursive: folder === 'provided' }),
      );
      return [...processes.list().map(({ name }) => name), ...files].filter((name) => name.includes(id));
    },
  };
}

/** Such as `control-plane v1.34.3 Ready`, sorted. */
export async function nodesOf(client) {
  const describe = (node) =>
    [
      'node-role.kubernetes.io/control-plane' in node.metadata.labels ? 'control-plane' : 'worker',
      /^v[\d.]+/.exec(node.status.nodeInfo.kubeletVersion)?.[0],
      isTrue(node, 'Ready') ? 'Ready' : 'NotReady',
    ].join(' ');
  return (await client.list(Node)).items.map(describe).toSorted();
}

export function readyNodes(version, controlPlane, workers) {
  const many = (count, role) => Array.from({ length: count }, () => `${role} ${version} Ready`);
  return [...many(controlPlane, 'control-plane'), ...many(workers, 'worker')];
}

const LIST_MEMBERS = `
const [ca, cert, key] = ['ca.crt', 'healthcheck-client.crt', 'healthcheck-client.key'].map((file) =>
  fs.readFileSync(path.join(process.argv[1], 'etc/kubernetes/pki/etcd', file)));
const options = { method: 'POST', ca, cert, key, agent: false, signal: AbortSignal.timeout(20000) };
https.request('https://127.0.0.1:2379/v3/cluster/member/list', options, (body) => body.pipe(process.stdout)).end('{}');`;

/** The names of etcd's members, sorted, as the member on this machine has them. It is asked on its own loopback. */
export async function etcdMembersOn(home, id) {
  const within = [`--target=${new Processes(home).pidOf(id)}`, '--net'];
  const disk = join(home, 'machines', id, 'disk');
  const { members } = JSON.parse(
    await succeeds(run('nsenter', [...within, process.execPath, '-e', LIST_MEMBERS, disk])),
  );
  return members.map(({ name }) => name).toSorted();
}

/** The names of a cluster's control-plane Machines, sorted. */
export async function controlPlaneOf(management, { namespace, name }) {
  const labels = {
    matchLabels: { 'cluster.x-k8s.io/cluster-name': name, 'cluster.x-k8s.io/control-plane': '' },
  };
  return (await management.list(Machine, { namespace, labels })).items
    .map(({ metadata }) => metadata.name)
    .toSorted();
}
