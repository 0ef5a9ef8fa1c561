import { conditionOf } from '../../api/lifecycle/contract.ts';
import { LABELS, TAINTS } from '../../api/lifecycle/keys.ts';
import { without } from '../../kube/json.ts';
import type { Node } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/object.ts';

const PREFIX = 'cluster.x-k8s.io/';
const RECORDS = { labels: `${PREFIX}labels-from-machine`, annotations: `${PREFIX}annotations-from-machine` };
// A kubelet may not set these labels itself, so they come from its Machine.
const PASSED_ON = {
  labels:
    /^(node-role\.kubernetes\.io|([^/]+\.)?(node-restriction\.kubernetes\.io|node\.cluster\.x-k8s\.io))\//,
  annotations: /^([^/]+\.)?node\.cluster\.x-k8s\.io\//,
};

/** The Node as its Machine, or the MachinePool that has no Machines, wants it. */
export function nodeFor(
  node: Node,
  source: KubeObject & { spec: { clusterName: string }; status?: unknown },
  { isInterruptible = false } = {},
): Node {
  const isMachine = source.kind === 'Machine';
  const owner = isMachine
    ? source.metadata.ownerReferences?.find(({ controller }) => controller)
    : { kind: source.kind, name: source.metadata.name };
  const labels = passOn('labels', node, source);
  const annotations = passOn('annotations', node, source);
  const metadata = {
    ...node.metadata,
    labels: { ...labels.all, ...(isInterruptible && { [LABELS.interruptible]: '' }) },
    annotations: {
      ...annotations.all,
      [RECORDS.labels]: labels.record,
      [RECORDS.annotations]: annotations.record,
      [`${PREFIX}cluster-name`]: source.spec.clusterName,
      [`${PREFIX}cluster-namespace`]: source.metadata.namespace ?? '',
      ...(isMachine && { [`${PREFIX}machine`]: source.metadata.name }),
      ...(owner && { [`${PREFIX}owner-kind`]: owner.kind, [`${PREFIX}owner-name`]: owner.name }),
    },
  };

  // So that a pod which is evicted in a rollout does not land on the next Node to go.
  const isOutdated = owner?.kind === 'MachineSet' && conditionOf(source, 'UpToDate')?.status === 'False';
  const taints = (node.spec?.taints ?? []).filter(
    ({ key }) => key !== TAINTS.uninitialized && (isOutdated || key !== TAINTS.outdatedRevision),
  );
  if (isOutdated && !taints.some(({ key }) => key === TAINTS.outdatedRevision)) {
    taints.push({ key: TAINTS.outdatedRevision, effect: 'PreferNoSchedule' });
  }
  return {
    ...node,
    metadata: Object.keys(metadata.labels).length > 0 ? metadata : { ...metadata, labels: undefined },
    spec: { ...node.spec, taints: taints.length > 0 ? taints : undefined },
  };
}

function passOn(
  part: keyof typeof RECORDS,
  node: Node,
  source: KubeObject,
): { all: Record<string, string>; record: string } {
  const given = Object.entries(source.metadata[part] ?? {}).filter(([key]) => PASSED_ON[part].test(key));
  const earlier = node.metadata.annotations?.[RECORDS[part]]?.split(',') ?? [];
  return {
    all: { ...without(node.metadata[part] ?? {}, earlier), ...Object.fromEntries(given) },
    record: given
      .map(([key]) => key)
      .toSorted()
      .join(),
  };
}
