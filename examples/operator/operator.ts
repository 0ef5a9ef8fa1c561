import { Deployment, isBeingDeleted, typeMeta } from 'fleetkeel/kube';
import {
  installKinds,
  ownedBy,
  startController,
  type Connection,
  type NewCondition,
  type Scope,
} from 'fleetkeel/runtime';
import { WebApp } from './web-app.ts';

/** Keeps a Deployment for each WebApp. It needs no finalizer: Kubernetes deletes what is owned. */
export async function startOperator(scope: Scope, cluster: Connection): Promise<void> {
  await installKinds(cluster.client, [WebApp]);
  const deployments = cluster.informer(Deployment);

  startController(scope, {
    name: 'web-app',
    cluster,
    for: cluster.informer(WebApp),
    async reconcile(app, { status, requeueAfter }) {
      if (isBeingDeleted(app)) return;
      const existing = deployments.get(app.metadata);
      if (existing && !existing.metadata.ownerReferences?.some(({ uid }) => uid === app.metadata.uid)) {
        const message = `Deployment ${app.metadata.name} is not this WebApp's; delete it or use another name`;
        status.set({ type: 'Ready', status: 'False', reason: 'NameTaken', message });
        cluster.events.warning(app, 'NameTaken', message);
        // `owns` reports only our own Deployments, so nothing will tell us when this one goes.
        requeueAfter(10_000);
        return;
      }
      const deployment = await cluster.client.apply(deploymentFor(app), { force: true });
      status.assign({ availableReplicas: deployment.status?.availableReplicas ?? 0 });
      status.set(readiness(app, deployment));
    },
  }).owns(deployments);
}

function deploymentFor(app: WebApp): Deployment {
  const { name, namespace } = app.metadata;
  const labels = { 'example.com/web-app': name };
  return {
    ...typeMeta(Deployment),
    metadata: { name, namespace, ownerReferences: ownedBy(app) },
    spec: {
      replicas: app.spec.replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'web', image: app.spec.image }] } },
    },
  };
}

/** Ready only when the rollout is over: until then, the available pods may be the old ones. */
function readiness({ spec }: WebApp, { metadata, status = {} }: Deployment): NewCondition {
  const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
  const isRolledOut =
    status.observedGeneration === metadata.generation && counts.every((count = 0) => count === spec.replicas);
  return isRolledOut
    ? { type: 'Ready', status: 'True', reason: 'RolledOut', message: `Every pod runs ${spec.image}` }
    : { type: 'Ready', status: 'False', reason: 'RollingOut', message: `Waiting for pods of ${spec.image}` };
}
