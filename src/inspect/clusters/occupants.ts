import { Cluster as Member, Work } from '../../api/index.ts';
import { describeRef, executionNamespace, refOf, templateOf } from '../../delivery/names.ts';
import type { Client } from '../../kube/client.ts';
import { compareText } from '../../kube/json.ts';
import { keyOf, type ObjectName } from '../../kube/object.ts';
import { originOf } from '../../members/enroller.ts';
import { carriesWorkload } from '../../members/occupancy.ts';

/** What is dispatched to the member that a Cluster API cluster is, each as `Deployment shop/web`. */
export async function readOccupants(fleet: Client, cluster: ObjectName): Promise<string[]> {
  const member = (await fleet.list(Member)).items.find((each) => originOf(each).includes(keyOf(cluster)));
  if (!member) return [];
  const { items } = await fleet.list(Work, {
    namespace: executionNamespace(member.metadata.name),
    metadataOnly: true,
  });
  return items
    .filter(carriesWorkload)
    .map((work) => describeRef(templateOf(work) ?? refOf(work)))
    .toSorted(compareText);
}
