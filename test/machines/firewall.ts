import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { ManagedClusterAddOn } from '../../src/api/add-on/add-on.ts';
import { isTrue } from '../../src/api/lifecycle/contract.ts';
import { isRolledOut } from '../../src/install/availability.ts';
import { Deployment, loadConfig } from '../../src/kube/index.ts';
import { formatKubeconfig } from '../../src/kube/write-kubeconfig.ts';
import { Machine } from '../../src/local/machines/machine.ts';
import { Processes } from '../../src/local/processes.ts';
import { eventually } from '../../src/testing/index.ts';
import { bin, run, succeeds } from '../support/cli.ts';
import { SLOW, WEB_IMAGE } from '../support/machines.ts';
import { configMap, deployment, withPod } from '../support/objects.ts';

// Before routing, so for its pods too, and by direction, so for connections that are open too.
const FIREWALL = `table inet firewall {
  chain inbound { type filter hook prerouting priority -150; iifname "eth0" ct direction original drop; }
}`;

/** member1 behind a firewall, as a part of the scenario. `machinesOf` gives a sandbox that is up. */
export function firewallTests(machinesOf) {
  let machines, fleet, flags;
  const kubectl = (args, options) => succeeds(run(machines.kubectlPath, [...flags, ...args], options));

  /** Gives a way to read what it has printed so far. */
  function startKubectl(...args) {
    const child = spawn(machines.kubectlPath, [...flags, ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
    onTestFinished(() => void child.kill());
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (text) => (output += text));
    return () => output;
  }

  beforeAll(async () => {
    machines = machinesOf();
    fleet = machines.connect('fleet');
    await machines.fleetkeel('unjoin', 'member1');
    await new Machine(machines.home, 'member1').run('close the firewall', ['nft', '-f', '-'], {
      input: FIREWALL,
    });
  });

  test('registers from inside, and receives a workload', async () => {
    const { home, folder, kubeconfig, clusters, fleetkeel, connect, management } = machines;
    await expect(connect('member1').request({ path: '/version', timeoutMs: 2000 })).rejects.toThrow(/2 s/);

    const inside = join(folder, 'inside.kubeconfig');
    const config = {
      ...loadConfig({ path: kubeconfig, context: 'member1' }),
      server: clusters[1].endpoint,
    };
    writeFileSync(inside, formatKubeconfig({ member1: config }));
    const [, ...words] = (await fleetkeel('token', 'create', 'member1', '--print-register-command'))
      .trim()
      .split(' ');
    const onItsNetwork = [`--target=${new Processes(home).pidOf('member1')}`, '--net', process.execPath, bin];
    expect(await succeeds(run('nsenter', [...onItsNetwork, ...words], { env: { KUBECONFIG: inside } }))).toBe(
      'member1 joined the fleet in pull mode\n',
    );

    // It prints what is added to a file.
    const command = ['busybox', 'sh', '-c', 'echo started > /notes; exec busybox tail -f /notes'];
    const pod = {
      containers: [{ name: 'talker', image: WEB_IMAGE, command }],
      terminationGracePeriodSeconds: 1,
    };
    await fleet.apply(withPod(deployment('default', 'talker', 1), pod));
    await eventually(() => fleet.get(Deployment, { name: 'talker' }), isRolledOut, SLOW);
    await eventually(
      () => management.get(ManagedClusterAddOn, { namespace: 'member1', name: 'cluster-proxy' }),
      (addOn) => isTrue(addOn, 'Available'),
      SLOW,
    );
    const path = join(folder, 'tunnel.kubeconfig');
    writeFileSync(path, await fleetkeel('kubeconfig', 'member1'));
    flags = [`--kubeconfig=${path}`, `--cache-dir=${folder}/kubectl`];
  });

  test('serves kubectl get -w through the tunnel', async () => {
    const printed = startKubectl('get', 'configmaps', '-w', '-o', 'name');
    await eventually(printed, (text) => text.includes('configmap/web\n'));
    await fleet.apply(configMap('default', 'watched'));
    await eventually(printed, (text) => text.endsWith('configmap/watched\n'));
  });

  test('serves logs -f and exec', async () => {
    const printed = startKubectl('logs', '-f', 'deployment/talker');
    await eventually(printed, (text) => text === 'started\n');
    const append = ['exec', '-i', 'deployment/talker', '--', 'busybox', 'tee', '-a', '/notes'];
    expect(await kubectl(append, { input: 'from outside\n' })).toBe('from outside\n');
    await eventually(printed, (text) => text === 'started\nfrom outside\n');
  });

  test('serves port-forward', async () => {
    const printed = startKubectl('port-forward', '--address=127.0.0.1', 'service/web', ':8080');
    const [address] = await eventually(() => /127\.0\.0\.1:\d+/.exec(printed()), Boolean);
    expect(await (await fetch(`http://${address}`)).text()).toBe('hello from a pod');
  });
}
