import { ANNOTATIONS, LABELS } from '../../api/lifecycle/keys.ts';
import type { MachineDeployment } from '../../api/lifecycle/machine-deployment.ts';
import { MachineSet } from '../../api/lifecycle/machine-set.ts';
import type { MachineSpec } from '../../api/lifecycle/machine.ts';
import { hashJson, sameJson, without } from '../../kube/json.ts';
import { isBeingDeleted, typeMeta } from '../../kube/object.ts';
import { asLabel, oldestFirst, withV } from '../machines.ts';
import { inheriting, ownerReference } from '../ownership.ts';

/** Whether a Machine of one spec can stand for one of the other. Every other field is changed in place. */
export function sameMachines(left: MachineSpec, right: MachineSpec): boolean {
  return sameJson(essenceOf(left), essenceOf(right));
}

/** Whether a set's Machines are what the deployment wants now. */
export function isCurrent(set: MachineSet, { spec }: MachineDeployment, now: number): boolean {
  const after = Date.parse(spec.rollout?.after ?? '');
  const isDue = after <= now && createdAt(set) < after;
  return !isDue && sameMachines(set.spec.template.spec, spec.template.spec);
}

/** Of several, the one with the most Machines, so that undoing a change replaces the fewest. */
export function currentSet(
  sets: MachineSet[],
  deployment: MachineDeployment,
  now: number,
): MachineSet | undefined {
  return sets
    .filter((set) => !isBeingDeleted(set) && isCurrent(set, deployment, now))
    .toSorted(
      (left, right) => (right.spec.replicas ?? 0) - (left.spec.replicas ?? 0) || oldestFirst(left, right),
    )[0];
}

export function revisionOf({ metadata }: MachineSet): number {
  return Number(metadata.annotations?.[ANNOTATIONS.revision]) || 0;
}

/** An empty set for the deployment's template. Its name follows from that, so it cannot be made twice. */
export function newSet(deployment: MachineDeployment, revision: number, now: number): MachineSet {
  const { metadata, spec } = deployment;
  const hash = hashJson([essenceOf(spec.template.spec), revision]).slice(0, 8);
  const labels = { ...ownLabels(deployment), [LABELS.templateHash]: hash };
  return {
    ...typeMeta(MachineSet),
    metadata: {
      name: `${metadata.name.slice(0, 48).replace(/[.-]+$/, '')}-${hashJson([metadata.name, hash]).slice(0, 5)}`,
      namespace: metadata.namespace,
      labels,
      annotations: { [ANNOTATIONS.setCreatedAt]: new Date(now).toISOString() },
      ownerReferences: [ownerReference(deployment, true)],
    },
    spec: {
      clusterName: spec.clusterName,
      replicas: 0,
      selector: { matchLabels: labels },
      template: spec.template,
    },
  };
}

/** The set with all that needs no new Machines. An old one gets only what bears on how its Machines go. */
export function updatedInPlace(
  set: MachineSet,
  deployment: MachineDeployment,
  revision: number | undefined,
): MachineSet {
  const { template, deletion, machineNaming, rollout } = deployment.spec;
  const annotations = without(set.metadata.annotations ?? {}, [ANNOTATIONS.disableMachineCreate]);
  if (revision === undefined) {
    const frozen = rollout?.strategy?.type === 'OnDelete' && { [ANNOTATIONS.disableMachineCreate]: 'true' };
    const spec = { ...set.spec.template.spec, deletion: template.spec.deletion };
    return {
      ...set,
      metadata: { ...set.metadata, annotations: { ...annotations, ...frozen } },
      spec: { ...set.spec, deletion, template: { ...set.spec.template, spec } },
    };
  }
  const labels = { ...template.metadata?.labels, ...set.spec.selector.matchLabels };
  const updated = {
    ...set,
    metadata: { ...set.metadata, annotations: { ...annotations, [ANNOTATIONS.revision]: String(revision) } },
    spec: {
      ...set.spec,
      deletion,
      machineNaming,
      template: { metadata: { ...template.metadata, labels }, spec: template.spec },
    },
  };
  return inheriting(updated, {
    labels,
    annotations: without(deployment.metadata.annotations ?? {}, [ANNOTATIONS.paused]),
  });
}

/** What all of a deployment's Machines carry, whatever its selector says. */
export function ownLabels({ metadata, spec }: MachineDeployment): Record<string, string> {
  return { [LABELS.cluster]: spec.clusterName, [LABELS.deployment]: asLabel(metadata.name) };
}

function essenceOf({ version, bootstrap, infrastructureRef, failureDomain }: MachineSpec): unknown {
  return {
    version: withV(version),
    bootstrap: bootstrap.configRef ?? bootstrap.dataSecretName,
    infrastructureRef,
    failureDomain: failureDomain || undefined,
  };
}

/** By the hub's own clock, which is the one that `rollout.after` is compared with, and which a move keeps. */
function createdAt({ metadata }: MachineSet): number {
  return Date.parse(metadata.annotations?.[ANNOTATIONS.setCreatedAt] ?? metadata.creationTimestamp ?? '');
}
