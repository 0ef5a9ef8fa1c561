import { beforeAll, expect, test } from 'vitest';
import { Cluster as Member } from '../../src/api/index.ts';
import { isTrue } from '../../src/api/lifecycle/contract.ts';
import { Machine } from '../../src/api/lifecycle/machine.ts';
import { LocalMachine } from '../../src/api/local/local-machine.ts';
import { Pod, typeMeta } from '../../src/kube/index.ts';
import { ServiceAccount } from '../../src/kube/kinds.ts';
import { Machine as Host } from '../../src/local/machines/machine.ts';
import { isPortFree } from '../../src/testing/ports.ts';
import { KUBERNETES_VERSION } from '../../src/testing/versions.ts';
import {
  controlPlaneOf,
  etcdMembersOn,
  localClustersIn,
  nodesOf,
  readyNodes,
} from '../support/local-clusters.ts';
import { askWebServer, podsNamed, webServer } from '../support/machines.ts';
import { byName, on, policy } from '../support/objects.ts';

const [OLD, CURRENT] = ['v1.33.4', `v${KUBERNETES_VERSION}`];
const REAL = { namespace: 'default', name: 'real' };
const GREETING = 'hello from a created cluster';
const LONG = { timeout: 1_200_000 };

/** The life of one kubeadm cluster, as a part of the scenario. `machinesOf` gives a sandbox that is up. */
export function kubeadmClusterTests(machinesOf) {
  let home, fleetkeel, sandbox, management, fleet, real;
  // Of a kind that the scenario's other policy does not select.
  const marker = { ...typeMeta(ServiceAccount), metadata: { namespace: 'default', name: 'for-real' } };

  beforeAll(() => {
    ({ home, fleetkeel } = machinesOf());
    sandbox = localClustersIn(home, { timeoutMs: 480_000, intervalMs: 1000 });
    [management, fleet] = [sandbox.management, sandbox.connect('fleet')];
  });

  /** Every Machine is a Ready node and a member of etcd, nothing else is, and the workloads are there. */
  async function expectWhole(version, replicas) {
    await sandbox.until(
      () => nodesOf(real),
      (nodes) => expect(nodes).toEqual(readyNodes(version, replicas, 1)),
    );
    const names = await controlPlaneOf(management, REAL);
    expect(await etcdMembersOn(home, `default_${names[0]}`)).toEqual(names);
    await sandbox.until(() => real.find(ServiceAccount, marker.metadata), Boolean);
    await sandbox.until(
      () => askWebServer(real),
      (text) => text === GREETING,
    );
  }

  test(
    'one command creates it, it joins the fleet, and an API server reaches a pod on the worker',
    LONG,
    async () => {
      for (const object of [marker, policy('default', 'for-real', [byName(marker)], on('real'))]) {
        await fleet.apply(object);
      }
      await fleetkeel(
        'cluster',
        'create',
        'real',
        '--infrastructure=local',
        `--kubernetes-version=${OLD}`,
        '--worker-machine-count=1',
      );
      real = await sandbox.workload(REAL);
      expect(await nodesOf(real)).toEqual(readyNodes(OLD, 1, 1));

      const [pages, web, service] = webServer(GREETING);
      const matchExpressions = [{ key: 'node-role.kubernetes.io/control-plane', operator: 'DoesNotExist' }];
      const required = { nodeSelectorTerms: [{ matchExpressions }] };
      web.spec.template.spec.affinity = {
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required },
      };
      web.spec.template.spec.terminationGracePeriodSeconds = 1;
      for (const object of [pages, web, service]) await real.create(object);
      await expectWhole(OLD, 1);
    },
  );

  test('it scales to three control-plane nodes', LONG, async () => {
    await fleetkeel('cluster', 'scale', 'real', '--control-plane=3');
    await expectWhole(OLD, 3);
  });

  test(
    'it is upgraded by a minor version, though the hub is killed while a machine is being removed',
    LONG,
    async () => {
      async function killHub() {
        await sandbox.until(
          () => management.list(Machine, { namespace: 'default' }),
          ({ items }) => items.some(({ metadata }) => metadata.deletionTimestamp),
        );
        const pods = await podsNamed(management, 'fleetkeel-hub');
        for (const { containerID } of pods.flatMap(({ status }) => status.containerStatuses)) {
          const command = [
            'ctr',
            '--namespace=k8s.io',
            'tasks',
            'kill',
            '--signal=SIGKILL',
            containerID.split('//')[1],
          ];
          await new Host(home, 'management').run('kill the hub', command);
        }
      }
      await Promise.all([
        fleetkeel('cluster', 'upgrade', 'real', `--kubernetes-version=${CURRENT}`),
        killHub(),
      ]);

      await expectWhole(CURRENT, 3);
      expect((await real.request({ path: '/version' })).gitVersion).toContain(CURRENT);
      const hub = await podsNamed(management, 'fleetkeel-hub');
      expect(hub.map(({ status }) => status.containerStatuses[0].restartCount > 0)).toEqual([true, true]);
      const labels = { matchLabels: { 'k8s-app': 'kube-proxy' } };
      await sandbox.until(
        async () => (await real.list(Pod, { namespace: 'kube-system', labels })).items,
        (pods) =>
          expect(pods.map((pod) => [pod.spec.containers[0].image, isTrue(pod, 'Ready')])).toEqual(
            Array.from({ length: 4 }, () => [`registry.k8s.io/kube-proxy:${CURRENT}`, true]),
          ),
      );
    },
  );

  test('a control-plane machine that is killed stays dead, and is replaced', LONG, async () => {
    const [name] = await controlPlaneOf(management, REAL);
    process.kill(sandbox.processes.pidOf(`default_${name}`), 'SIGKILL');
    await sandbox.untilCondition(LocalMachine, { ...REAL, name }, 'Ready', 'False', 'Killed');
    await sandbox.until(
      () => controlPlaneOf(management, REAL),
      (names) => names.length === 3 && !names.includes(name),
    );
    await expectWhole(CURRENT, 3);
    expect(sandbox.tracesOf(name)).toEqual([]);
  });

  test('deleting it ends its membership, and leaves no machine, port or file', LONG, async () => {
    const kubeconfig = await fleetkeel('cluster', 'kubeconfig', 'real');
    const [, port] = /server: "?https:\/\/127\.0\.0\.1:(\d+)/.exec(kubeconfig);
    await fleetkeel('cluster', 'delete', 'real', '--yes');
    expect(sandbox.tracesOf('default_real')).toEqual([]);
    expect(await isPortFree(Number(port))).toBe(true);
    await sandbox.until(async () => !(await fleet.find(Member, { name: 'real' })));
  });
}
