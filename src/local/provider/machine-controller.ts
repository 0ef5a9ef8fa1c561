import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { Machine } from '../../api/lifecycle/machine.ts';
import { LocalMachine } from '../../api/local/local-machine.ts';
import { condition, unless } from '../../lifecycle/conditions.ts';
import type { Lifecycle } from '../../lifecycle/context.ts';
import { startPartController } from '../../lifecycle/controller.ts';
import { ownerName, save } from '../../lifecycle/ownership.ts';
import { reportingIn } from './failure.ts';
import { CHECK_MS, STARTING_CHECK_MS, type Flavor, type MachineReport } from './flavor.ts';
import { providerIdOf } from './names.ts';

/** Makes a node of each LocalMachine, in the way of the sandbox's flavour. */
export function startMachineController(lifecycle: Lifecycle, flavor: Flavor): void {
  const machines = lifecycle.informer(Machine);

  async function run(local: LocalMachine, cluster: Cluster, signal: AbortSignal): Promise<MachineReport> {
    const owner = ownerName(local, Machine);
    const machine = owner ? machines.get({ ...local.metadata, name: owner }) : undefined;
    if (!machine) return waiting('Machine', 'a Machine to own it');
    if (!cluster.status?.initialization?.infrastructureProvisioned) {
      return waiting('Infrastructure', `the infrastructure of Cluster ${cluster.metadata.name}`);
    }
    if (machine.spec.bootstrap.dataSecretName === undefined) {
      return waiting('BootstrapData', 'bootstrap data');
    }
    return flavor.runMachine({ local, machine, cluster, signal });
  }

  startPartController(lifecycle, {
    name: 'local-machine',
    kind: LocalMachine,
    finalizer: 'infrastructure.fleetkeel.io/local-machine',
    async reconcile(local, cluster, { status, requeueAfter, signal }) {
      requeueAfter(CHECK_MS);
      const { problem, ip } = await reportingIn(status, 'Ready', () => run(local, cluster, signal));
      const hostname = { type: 'Hostname', address: local.metadata.name } as const;
      if (ip) status.assign({ addresses: [hostname, { type: 'InternalIP', address: ip }] });
      if (problem) {
        status.set(condition('Ready', false, problem.reason, problem.message));
        if (!problem.final) requeueAfter(2 * STARTING_CHECK_MS);
        return;
      }
      await save(lifecycle.client, local, { ...local, spec: { providerID: providerIdOf(local.metadata) } });
      status.assign({ initialization: { provisioned: true } });
      status.set(unless('Ready', undefined));
    },
    async pause(local, { requeueAfter, signal }) {
      requeueAfter(CHECK_MS);
      await flavor.resumeMachine?.(local, signal);
    },
    async remove(local, cluster) {
      await flavor.removeMachine(local, cluster);
      return undefined;
    },
  }).watches(machines, ({ metadata, spec: { infrastructureRef } }) =>
    infrastructureRef.kind === LocalMachine.kind ? [{ ...metadata, name: infrastructureRef.name }] : [],
  );
}

function waiting(reason: string, what: string): MachineReport {
  return { problem: { reason: `WaitingFor${reason}`, message: `Waiting for ${what}`, final: true } };
}
