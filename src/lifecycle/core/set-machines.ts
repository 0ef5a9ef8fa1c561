import type { TemplateMetadata } from '../../api/lifecycle/fields.ts';
import { FINALIZERS, LABELS } from '../../api/lifecycle/keys.ts';
import type { MachineSet } from '../../api/lifecycle/machine-set.ts';
import { Machine } from '../../api/lifecycle/machine.ts';
import { isBeingDeleted, typeMeta } from '../../kube/object.ts';
import type { Lifecycle } from '../context.ts';
import { asLabel, cloneFor, cloneReference, hasBeenProvisioned, newMachineName, withV } from '../machines.ts';
import { inheriting, ownerReference, save } from '../ownership.ts';

// What a MachineSet's Machines and their parts look like.

export function setLabels({ metadata, spec }: MachineSet): Record<string, string> {
  return { [LABELS.cluster]: spec.clusterName, [LABELS.set]: asLabel(metadata.name) };
}

export function newMachine(set: MachineSet): Machine {
  const { clusterName, machineNaming, template } = set.spec;
  const { bootstrap, infrastructureRef, version } = template.spec;
  const name = newMachineName(machineNaming?.template, clusterName, set.metadata.name);
  const machine: Machine = {
    ...typeMeta(Machine),
    metadata: {
      name,
      namespace: set.metadata.namespace,
      ownerReferences: [ownerReference(set, true)],
      finalizers: [FINALIZERS.machine],
    },
    spec: {
      ...template.spec,
      version: withV(version),
      providerID: undefined,
      bootstrap: bootstrap.configRef ? { configRef: cloneReference(bootstrap.configRef, name) } : bootstrap,
      infrastructureRef: cloneReference(infrastructureRef, name),
    },
  };
  return inheriting(machine, metadataOf(set));
}

/** Passes on what changes in place, and makes the parts that a new Machine still lacks. */
export async function completeMachine(
  { client, externals }: Lifecycle,
  set: MachineSet,
  stored: Machine,
): Promise<Machine> {
  const { minReadySeconds, readinessGates, deletion, ...template } = set.spec.template.spec;
  // A timeout must reach a Machine whose deletion is stuck, to be of any use.
  if (isBeingDeleted(stored)) return save(client, stored, { ...stored, spec: { ...stored.spec, deletion } });
  const [metadata, { namespace }] = [metadataOf(set), set.metadata];
  const machine = await save(
    client,
    stored,
    inheriting({ ...stored, spec: { ...stored.spec, minReadySeconds, readinessGates, deletion } }, metadata),
  );

  for (const [reference, source] of [
    [machine.spec.bootstrap.configRef, template.bootstrap.configRef],
    [machine.spec.infrastructureRef, template.infrastructureRef],
  ]) {
    if (!reference || !source) continue;
    const part = await externals.find(reference, namespace);
    if (part) await save(client, part.object, inheriting(part.object, metadata));
    else if (!hasBeenProvisioned(machine) && reference.name === machine.metadata.name) {
      await client.create(cloneFor(machine, (await externals.get(source, namespace)).object, metadata));
    }
  }
  return machine;
}

function metadataOf(set: MachineSet): TemplateMetadata {
  const { labels, annotations } = set.spec.template.metadata ?? {};
  return { labels: { ...labels, ...setLabels(set) }, annotations };
}
