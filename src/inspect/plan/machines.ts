import { convert } from '../../api/conversion/index.ts';
import { KubeadmConfig } from '../../api/kubeadm/config.ts';
import { KubeadmControlPlane } from '../../api/kubeadm/control-plane.ts';
import { Cluster } from '../../api/lifecycle/cluster.ts';
import { contractKind, definitionName } from '../../api/lifecycle/contract.ts';
import { LABELS } from '../../api/lifecycle/keys.ts';
import { MachineDeployment } from '../../api/lifecycle/machine-deployment.ts';
import { MachineSet } from '../../api/lifecycle/machine-set.ts';
import { Machine } from '../../api/lifecycle/machine.ts';
import { portable } from '../../delivery/manifest.ts';
import { refOf } from '../../delivery/names.ts';
import type { Client } from '../../kube/client.ts';
import { compareText, valueAt } from '../../kube/json.ts';
import { CustomResourceDefinition, Namespace } from '../../kube/kinds.ts';
import {
  describeObject,
  isBeingDeleted,
  isKind,
  type Kind,
  type KubeObject,
  type UntypedObject,
} from '../../kube/object.ts';
import { isCurrent } from '../../lifecycle/core/revisions.ts';
import { whyOutdated } from '../../lifecycle/kubeadm/up-to-date.ts';
import { asLabel, withV } from '../../lifecycle/machines.ts';
import { controllerName } from '../../runtime/owners.ts';
import { diffObjects } from './diff.ts';
import type { Edit } from './edits.ts';
import type { ClusterChange } from './preview.ts';

/** Says of a machine why it must go, or nothing. */
type Rule = (machine: Machine) => Promise<string | undefined>;

/** An edit on the management API, with the machines that it would replace or delete. */
export async function clusterChangeOf(
  { before, after }: Edit,
  client: Client,
  now: number,
): Promise<ClusterChange[]> {
  if (!before) return after ? [{ action: 'create', ...refOf(after), machines: [] }] : [];
  const machines = await machinesOf(before, client);
  const rule: Rule = after ? ruleFor(after, client, now) : async () => `${describeObject(before)} is deleted`;
  const causes = await Promise.all(machines.map(rule));
  return [
    {
      action: after ? 'update' : 'remove',
      ...refOf(before),
      fields: after && diffObjects(portable(before), portable(after)),
      machines: machines.flatMap(({ metadata: { name } }, index) => {
        const cause = causes[index];
        return cause === undefined ? [] : { name, action: after ? 'replace' : 'delete', cause };
      }),
    },
  ];
}

/** The machines that an object is, or stands above. */
async function machinesOf(owner: UntypedObject, client: Client): Promise<Machine[]> {
  const { name } = owner.metadata;
  const namespace = isKind(owner, Namespace) ? name : owner.metadata.namespace;
  if (!namespace || !(await client.discovery.find(Machine))) return [];
  const isOwn = (machine: Machine): boolean => {
    if (isKind(owner, Namespace)) return true;
    if (isKind(owner, Cluster)) return machine.spec.clusterName === name;
    if (isKind(owner, Machine)) return machine.metadata.name === name;
    if (isKind(owner, MachineDeployment)) {
      return machine.metadata.labels?.[LABELS.deployment] === asLabel(name);
    }
    return controllerName(machine, owner) === name;
  };
  return (await client.list(Machine, { namespace })).items
    .filter((machine) => isOwn(machine) && !isBeingDeleted(machine))
    .toSorted((left, right) => compareText(left.metadata.name, right.metadata.name));
}

function ruleFor(object: UntypedObject, client: Client, now: number): Rule {
  const { namespace } = object.metadata;
  if (isKind(object, MachineDeployment)) {
    const deployment = atVersionOf(MachineDeployment, object);
    return async (machine) => {
      const set = await client.find(MachineSet, {
        namespace,
        name: controllerName(machine, MachineSet) ?? machine.metadata.name,
      });
      if (!set || isCurrent(set, deployment, now)) return undefined;
      const isManual = deployment.spec.rollout?.strategy?.type === 'OnDelete';
      return (
        whyAnotherVersion(
          machine,
          deployment.spec.template.spec.version,
          'Its template differs, or it is older than rollout.after',
        ) + (isManual ? '; under OnDelete it waits to be deleted' : '')
      );
    };
  }
  if (isKind(object, KubeadmControlPlane)) {
    const controlPlane = atVersionOf(KubeadmControlPlane, object);
    return async (machine) => {
      const configName = machine.spec.bootstrap.configRef?.name;
      const config = configName
        ? await client.find(KubeadmConfig, { namespace, name: configName })
        : undefined;
      return whyOutdated(
        controlPlane,
        { machine, config, infrastructure: await infrastructureOf(machine, client) },
        now,
      );
    };
  }
  // Of any other provider's control plane, the contract says only that its machines follow its version.
  const version = isKind(object, Machine) ? undefined : valueAt(object, 'spec', 'version');
  return async (machine) =>
    (typeof version === 'string' && whyAnotherVersion(machine, version, '')) || undefined;
}

function whyAnotherVersion({ spec }: Machine, version: string | undefined, otherwise: string): string {
  return withV(spec.version) === withV(version)
    ? otherwise
    : `Its version is ${spec.version}, not ${version}`;
}

/** A reference loses its version on the way to `v1beta2`, so none has to be looked up. */
function atVersionOf<T extends KubeObject>(kind: Kind<T>, object: KubeObject): T {
  return convert(object, kind.apiVersion, () => undefined) as T;
}

async function infrastructureOf(
  { metadata, spec }: Machine,
  client: Client,
): Promise<KubeObject | undefined> {
  const reference = spec.infrastructureRef;
  const definition = await client.find(CustomResourceDefinition, { name: definitionName(reference) });
  const kind = contractKind(reference, definition?.metadata.labels);
  return kind && client.find(kind, { namespace: metadata.namespace, name: reference.name });
}
