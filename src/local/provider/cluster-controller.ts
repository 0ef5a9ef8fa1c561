import { Cluster } from '../../api/lifecycle/cluster.ts';
import { endpointOf } from '../../api/lifecycle/contract.ts';
import { ANNOTATIONS } from '../../api/lifecycle/keys.ts';
import { LocalCluster } from '../../api/local/local-cluster.ts';
import { LocalControlPlane } from '../../api/local/local-control-plane.ts';
import { LocalMachine } from '../../api/local/local-machine.ts';
import { sameJson } from '../../kube/json.ts';
import { named, unless } from '../../lifecycle/conditions.ts';
import type { Lifecycle } from '../../lifecycle/context.ts';
import { partsOf, startPartController } from '../../lifecycle/controller.ts';
import { save } from '../../lifecycle/ownership.ts';
import { TerminalError } from '../../runtime/errors.ts';
import { reportingIn } from './failure.ts';
import { CHECK_MS, wrongFlavor, type Flavor } from './flavor.ts';
import { idOf } from './names.ts';

/** Gives each LocalCluster an endpoint that stays the same for its whole life. */
export function startClusterController(lifecycle: Lifecycle, flavor: Flavor): void {
  const { client } = lifecycle;
  const [machines, planes] = [lifecycle.informer(LocalMachine), lifecycle.informer(LocalControlPlane)];

  async function provision(local: LocalCluster, cluster: Cluster): Promise<void> {
    if ((local.spec.flavor ?? flavor.name) !== flavor.name) throw wrongFlavor(flavor.name);
    const { endpoint, clientUrl } = await flavor.openEndpoint(idOf(local.metadata), cluster);
    const other = [local, cluster].find((object) => !sameJson(endpointOf(object) ?? endpoint, endpoint));
    if (other) {
      throw new TerminalError(
        'ForeignEndpoint',
        `The provider chooses the endpoint; remove spec.controlPlaneEndpoint from ${other.kind} ${other.metadata.name}`,
      );
    }
    // First, so that no command on the host ever dials an address of the machines' network.
    if (clientUrl && cluster.metadata.annotations?.[ANNOTATIONS.clientEndpoint] !== clientUrl) {
      const annotations = { [ANNOTATIONS.clientEndpoint]: clientUrl };
      await client.patch(Cluster, cluster.metadata, { metadata: { annotations } });
    }
    await save(client, local, { ...local, spec: { ...local.spec, controlPlaneEndpoint: endpoint } });
  }

  startPartController(lifecycle, {
    name: 'local-cluster',
    kind: LocalCluster,
    finalizer: 'infrastructure.fleetkeel.io/local-cluster',
    async reconcile(local, cluster, { status, requeueAfter }) {
      requeueAfter(CHECK_MS);
      await reportingIn(status, 'Ready', () => provision(local, cluster));
      status.assign({ initialization: { provisioned: true } });
      status.set(unless('Ready', undefined));
    },
    async pause(local, { requeueAfter }) {
      requeueAfter(CHECK_MS);
      await flavor.resumeEndpoint?.(idOf(local.metadata));
    },
    async remove(local, cluster) {
      const users = cluster && [partsOf(machines, cluster.metadata), partsOf(planes, cluster.metadata)];
      const remaining = users?.find((objects) => objects.length > 0);
      if (remaining && cluster?.spec.infrastructureRef?.name === local.metadata.name) {
        await flavor.resumeEndpoint?.(idOf(local.metadata));
        return `Waiting for ${named(remaining)} to be deleted`;
      }
      await flavor.closeEndpoint(idOf(local.metadata));
      return undefined;
    },
  })
    // Only so that it waits for these caches.
    .watches(machines, () => [])
    .watches(planes, () => []);
}
