import type { Cluster } from '../../api/lifecycle/cluster.ts';
import { CLUSTER_SECRET_TYPE, kubeconfigSecretName, LABELS } from '../../api/lifecycle/keys.ts';
import { LocalControlPlane } from '../../api/local/local-control-plane.ts';
import type { ClusterConfig } from '../../kube/config.ts';
import { sameJson } from '../../kube/json.ts';
import { Secret } from '../../kube/kinds.ts';
import { typeMeta } from '../../kube/object.ts';
import { toSecretData } from '../../kube/secrets.ts';
import { formatKubeconfig } from '../../kube/write-kubeconfig.ts';
import { during, unless } from '../../lifecycle/conditions.ts';
import type { Lifecycle } from '../../lifecycle/context.ts';
import { clusterNameOf, startPartController } from '../../lifecycle/controller.ts';
import { ownerReference } from '../../lifecycle/ownership.ts';
import type { ReconcileContext } from '../../runtime/controller.ts';
import { TerminalError } from '../../runtime/errors.ts';
import { keepControlPlaneNodes } from './control-plane-nodes.ts';
import { reportingIn } from './failure.ts';
import { CHECK_MS, endpointIdOf, STARTING_CHECK_MS, wrongFlavor } from './flavor.ts';
import { idOf } from './names.ts';
import type { Plane, Planes } from './planes.ts';
import type { Site } from './site.ts';
import { bare, upgradeProblem } from './versions.ts';

type Context = ReconcileContext<LocalControlPlane>;

/** Runs each LocalControlPlane. A sandbox of machines has no `planes`, and says so. */
export function startControlPlaneController(
  lifecycle: Lifecycle,
  site: Site,
  planes: Planes | undefined,
): void {
  const { client, clock, clusters, workloads } = lifecycle;

  async function run(local: LocalControlPlane, cluster: Cluster, version: string): Promise<Plane | string> {
    if (!planes) throw wrongFlavor('machines');
    const { name } = cluster.metadata;
    if (cluster.spec.controlPlaneRef?.name !== local.metadata.name) return `Cluster ${name} does not name it`;
    const { port } = site.endpoints.get(endpointIdOf(cluster)) ?? {};
    if (!port) return `Waiting for the infrastructure of Cluster ${name}`;
    const serviceRanges = cluster.spec.clusterNetwork?.services?.cidrBlocks;
    return planes.run({ id: idOf(local.metadata), name, port, version, serviceRanges });
  }

  async function serve(
    local: LocalControlPlane,
    cluster: Cluster,
    running: string,
    context: Context,
  ): Promise<void> {
    const { status, requeueAfter } = context;
    const plane = await run(local, cluster, running);
    if (typeof plane === 'string') {
      status.set(unless('Available', plane));
      status.assign({ readyReplicas: 0, availableReplicas: 0 });
      return requeueAfter(STARTING_CHECK_MS);
    }
    const [{ replicas }, version] = [local.spec, `v${running}`];
    const ready = await keepControlPlaneNodes(plane.client, cluster.metadata, {
      replicas,
      version,
      now: clock.now(),
    });
    await publishKubeconfig(local, cluster, plane.config);
    status.assign({
      initialization: { controlPlaneInitialized: true },
      version,
      versions: [{ version, replicas }],
      replicas,
      readyReplicas: ready,
      availableReplicas: ready,
    });
    status.set(unless('Available', undefined));
  }

  async function publishKubeconfig(
    local: LocalControlPlane,
    cluster: Cluster,
    config: ClusterConfig,
  ): Promise<void> {
    const { namespace, name } = cluster.metadata;
    const metadata = {
      namespace,
      name: kubeconfigSecretName(name),
      labels: { [LABELS.cluster]: name },
      ownerReferences: [ownerReference(local, true)],
    };
    const data = toSecretData({ value: formatKubeconfig({ [name]: config }) });
    if (sameJson(workloads.secrets.get(metadata)?.data, data)) return;
    await client.apply<Secret>(
      { ...typeMeta(Secret), metadata, type: CLUSTER_SECRET_TYPE, data },
      { force: true },
    );
  }

  /** A version that cannot be had, or that is too far off, leaves the one that runs in service. */
  function chooseVersion({ metadata, spec }: LocalControlPlane): { version: string; obstacle?: unknown } {
    const wanted = bare(spec.version);
    const running = site.planes.get(idOf(metadata))?.version ?? wanted;
    if (running === wanted) return { version: running };
    const problem = upgradeProblem(running, wanted);
    if (problem) return { version: running, obstacle: new TerminalError('VersionSkew', problem) };
    try {
      return { version: planes?.has(wanted) ? wanted : running };
    } catch (obstacle) {
      return { version: running, obstacle };
    }
  }

  startPartController(lifecycle, {
    name: 'local-control-plane',
    kind: LocalControlPlane,
    finalizer: 'controlplane.fleetkeel.io/local-control-plane',
    async reconcile(local, cluster, context) {
      const { status, requeueAfter } = context;
      requeueAfter(CHECK_MS);
      const { version, obstacle } = chooseVersion(local);
      await reportingIn(status, 'Available', () => serve(local, cluster, version, context));

      const [serving, wanted] = [status.value.version, `v${bare(local.spec.version)}`];
      const upToDateReplicas = serving === wanted ? status.value.replicas : 0;
      status.assign({ externalManagedControlPlane: true, upToDateReplicas });
      status.set(
        during('RollingOut', serving && serving !== wanted ? `From ${serving} to ${wanted}` : undefined),
      );
      if (obstacle) throw obstacle as Error;
    },
    async pause(local, { requeueAfter }) {
      requeueAfter(CHECK_MS);
      const cluster = clusters.get({ ...local.metadata, name: clusterNameOf(local) ?? '' });
      const { version } = site.planes.get(idOf(local.metadata)) ?? {};
      if (cluster && version) await run(local, cluster, version);
    },
    async remove(local) {
      await planes?.remove(idOf(local.metadata));
      return undefined;
    },
  });
}
