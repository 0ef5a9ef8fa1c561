import type { ObjectRef } from '../../delivery/names.ts';
import { podSpecOf } from '../../delivery/pod-spec.ts';
import { valueAt } from '../../kube/json.ts';
import { Pod } from '../../kube/kinds.ts';
import { typeMeta, type UntypedObject } from '../../kube/object.ts';

const NAME = 'fleetkeel-plan-sample';

/** A pod as a workload would make it, less what names an object that is `coming` and so not there for a dry run. */
export function samplePodOf(workload: UntypedObject, coming: ObjectRef[]): UntypedObject | undefined {
  const spec = podSpecOf(workload);
  if (!spec || workload.kind === Pod.kind) return undefined;
  const template =
    valueAt(workload, 'spec', 'template') ?? valueAt(workload, 'spec', 'jobTemplate', 'spec', 'template');
  const unlessComing = (kind: string, name: string | undefined): string | undefined =>
    coming.some((ref) => ref.kind === kind && ref.name === name) ? undefined : name;
  const claims = [valueAt(workload, 'spec', 'volumeClaimTemplates') ?? []]
    .flat()
    .map((claim) => String(valueAt(claim, 'metadata', 'name')));
  const volumes = [
    ...(spec.volumes ?? []).filter(({ name }) => !claims.includes(name)),
    ...claims.map((name) => ({ name, persistentVolumeClaim: { claimName: name } })),
  ];
  const account = unlessComing('ServiceAccount', spec.serviceAccountName);
  return {
    ...typeMeta(Pod),
    metadata: {
      ...(valueAt(template, 'metadata') as object),
      name: NAME,
      namespace: workload.metadata.namespace,
    },
    spec: {
      ...spec,
      volumes,
      serviceAccountName: account,
      serviceAccount: account,
      priorityClassName: unlessComing('PriorityClass', spec.priorityClassName),
      runtimeClassName: unlessComing('RuntimeClass', spec.runtimeClassName),
    },
  };
}
