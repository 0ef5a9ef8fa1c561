import { referenceTo } from '../../api/lifecycle/contract.ts';
import { FINALIZERS, LABELS } from '../../api/lifecycle/keys.ts';
import type { MachinePool } from '../../api/lifecycle/machine-pool.ts';
import { Machine } from '../../api/lifecycle/machine.ts';
import { isBeingDeleted, typeMeta, type KubeObject } from '../../kube/object.ts';
import type { Lifecycle } from '../context.ts';
import { partsOf } from '../controller.ts';
import { asLabel } from '../machines.ts';
import { controlledBy, deleteAll, inheriting, ownerReference, save } from '../ownership.ts';

export function poolNameOf({ metadata }: KubeObject): string | undefined {
  return metadata.labels?.[LABELS.pool];
}

/** A provider may have an object for each instance of a pool. Each gets a Machine, through which it can be drained. */
export async function syncPoolMachines(
  lifecycle: Lifecycle,
  pool: MachinePool,
  machineKind: string,
): Promise<void> {
  const { client, externals } = lifecycle;
  const { clusterName, template } = pool.spec;
  const { namespace, name } = pool.metadata;
  const kind = await externals.findKind({
    apiGroup: template.spec.infrastructureRef.apiGroup,
    kind: machineKind,
  });
  if (!kind) {
    throw new Error(
      `There is no CRD for ${machineKind}, which the pool's infrastructure names as its machines' kind`,
    );
  }
  const instances = partsOf(await externals.watch(kind), { namespace, name: clusterName }).filter(
    (each) => poolNameOf(each) === asLabel(name),
  );
  const machines = new Map(
    controlledBy(lifecycle.informer(Machine), pool).map((machine) => [
      machine.spec.infrastructureRef.name,
      machine,
    ]),
  );

  const { minReadySeconds, readinessGates, deletion, version } = template.spec;
  const labels = {
    ...template.metadata?.labels,
    [LABELS.cluster]: clusterName,
    [LABELS.pool]: asLabel(name),
  };
  const inPlace = (machine: Machine): Machine =>
    inheriting(
      { ...machine, spec: { ...machine.spec, minReadySeconds, readinessGates, deletion } },
      { ...template.metadata, labels },
    );
  for (const instance of instances) {
    const stored = machines.get(instance.metadata.name);
    machines.delete(instance.metadata.name);
    if (stored) await save(client, stored, inPlace(stored));
    else if (!isBeingDeleted(instance)) {
      const metadata = {
        name: instance.metadata.name,
        namespace,
        ownerReferences: [ownerReference(pool, true)],
        finalizers: [FINALIZERS.machine],
      };
      const spec = {
        clusterName,
        version,
        bootstrap: { dataSecretName: '' },
        infrastructureRef: referenceTo(instance),
      };
      await client.create(inPlace({ ...typeMeta(Machine), metadata, spec }));
    }
  }
  for (const machine of machines.values()) {
    if (!(await externals.find(machine.spec.infrastructureRef, namespace))) {
      await deleteAll(client, [machine]);
    }
  }
}
