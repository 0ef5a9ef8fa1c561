import { ANNOTATIONS, FINALIZERS } from '../../api/keys.ts';
import { Work } from '../../api/work/work.ts';
import { addOnOf, executionNamespace, memberOf } from '../../delivery/names.ts';
import { appliedCondition } from '../../delivery/work-status.ts';
import { hashJson } from '../../kube/json.ts';
import { Namespace } from '../../kube/kinds.ts';
import { keyOf, typeMeta, type KubeObject, type ObjectName } from '../../kube/object.ts';
import type { NewCondition } from '../../runtime/conditions.ts';
import type { AddOn } from './add-on.ts';

/** The ManagedClusterAddOn that a Work is for, if it is for one. */
export function addOnNameOf(work: Work): ObjectName[] {
  const [namespace, name] = [memberOf(work.metadata.namespace), addOnOf(work)];
  return namespace && name ? [{ namespace, name }] : [];
}

export const byAddOn = (work: Work): string[] => addOnNameOf(work).map(keyOf);

/**
 * An add-on in one namespace of one member. A manifest that is dropped from a Work keeps running, so a move to
 * another namespace is another Work, and the first goes through the removal gate.
 */
export function workFor(
  member: string,
  { name: addOn, staysWhenRemoved }: AddOn,
  namespace: string,
  manifests: KubeObject[],
): Work {
  const all = [{ ...typeMeta(Namespace), metadata: { name: namespace } }, ...manifests];
  return {
    ...typeMeta(Work),
    metadata: {
      namespace: executionNamespace(member),
      name: `addon-${addOn}-deploy-${hashJson(namespace).slice(0, 10)}`,
      annotations: { [ANNOTATIONS.addOn]: addOn },
      finalizers: [FINALIZERS.work],
    },
    spec: {
      workload: { manifests: all.map((manifest) => ({ ...manifest })) },
      preserveResourcesOnDeletion: staysWhenRemoved,
    },
  };
}

/** How far a member has come with a Work that is up to date, or with one that was only just written. */
export function progressOf(work: Work | undefined): { applied: NewCondition; progressing: NewCondition } {
  const condition = work && appliedCondition(work);
  if (condition?.status !== 'True') {
    const message = condition?.message ?? 'The member has yet to apply the manifests';
    const status = condition ? 'False' : 'Unknown';
    return {
      applied: {
        type: 'ManifestApplied',
        status,
        reason: condition ? 'WorkApplyFailed' : 'WorkNotApplied',
        message,
      },
      progressing: condition
        ? state('False', 'Failed', message)
        : state('True', 'WaitingForManifestApplied', message),
    };
  }
  const unhealthy = (work?.status?.manifestStatuses ?? [])
    .filter(({ health }) => health !== 'Healthy')
    .map(({ identifier }) => `${identifier.kind} ${keyOf(identifier)}`);
  return {
    applied: {
      type: 'ManifestApplied',
      status: 'True',
      reason: 'AddonManifestApplied',
      message: 'The manifests are applied',
    },
    progressing:
      unhealthy.length > 0
        ? state('True', 'Progressing', `Not yet healthy on the member: ${unhealthy.join(', ')}`)
        : state('False', 'Completed', 'The member runs these configs'),
  };
}

function state(status: NewCondition['status'], reason: string, message: string): NewCondition {
  return { type: 'Progressing', status, reason, message };
}
