import { isTrue } from '../../api/lifecycle/contract.ts';
import type { Client } from '../../kube/client.ts';
import { Node } from '../../kube/kinds.ts';
import type { ObjectName } from '../../kube/object.ts';
import { SIMULATED, simulatedNode } from '../../testing/simulated-node.ts';
import { providerIdOf } from './names.ts';

const ROLE = { 'node-role.kubernetes.io/control-plane': '' };

/** A node's name is also a label's value, which has at most 63 characters. */
export function controlPlaneNodeNames(cluster: string, replicas: number): string[] {
  const stem = cluster.slice(0, 46).replace(/\.$/, '');
  return Array.from({ length: replicas }, (_, index) => `${stem}-control-plane-${index + 1}`);
}

/** Gives a cluster this many control-plane nodes of this version, and counts those that are ready. */
export async function keepControlPlaneNodes(
  client: Client,
  cluster: ObjectName,
  { replicas, version, now }: { replicas: number; version: string; now: number },
): Promise<number> {
  const names = controlPlaneNodeNames(cluster.name, replicas);
  const { items } = await client.list(Node, { labels: { matchLabels: { ...SIMULATED, ...ROLE } } });
  const isOwn = ({ metadata }: Node): boolean =>
    controlPlaneNodeNames(cluster.name, 99).includes(metadata.name);
  for (const { metadata } of items.filter((node) => !names.includes(node.metadata.name) && isOwn(node))) {
    await client.delete(Node, metadata);
  }
  let ready = 0;
  for (const name of names) {
    const providerID = providerIdOf({ ...cluster, name });
    const node =
      items.find(({ metadata }) => metadata.name === name) ??
      (await client.apply(simulatedNode(name, { version, now, providerID, labels: ROLE }), { force: true }));
    if (node.status?.nodeInfo?.kubeletVersion !== version) {
      const status = { nodeInfo: { kubeletVersion: version } };
      await client.patch(Node, { name }, { status }, { subresource: 'status' });
    }
    ready += Number(isTrue(node, 'Ready'));
  }
  return ready;
}
