import { LABELS } from '../../api/keys.ts';
import { roleDeployment } from '../../delivery/role-deployment.ts';
import type { Client } from '../../kube/client.ts';
import { valueAt } from '../../kube/json.ts';
import { Lease, Pod, Secret } from '../../kube/kinds.ts';
import { isBeingDeleted, typeMeta } from '../../kube/object.ts';
import { toSecretData } from '../../kube/secrets.ts';
import { findCondition } from '../../runtime/conditions.ts';
import { ownedBy } from '../../runtime/owners.ts';
import { agentName, grantAccess } from '../access.ts';
import { ACCOUNT_NAMESPACE } from '../token.ts';
import type { AgentState } from './agent-state.ts';

export interface AgentImage {
  image: string;
  /** A Secret in the agent's namespace. */
  imagePullSecret?: string | undefined;
}

const HEALTH_PORT = 8081;

/** Fails unless the caller is an administrator of the cluster, which it takes to make the agent one. */
export async function checkMayInstall(cluster: Client): Promise<void> {
  const review = await cluster.request({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
    action: 'check your permissions',
    body: { spec: { resourceAttributes: { group: '*', resource: '*', verb: '*' } } },
  });
  if (valueAt(review, 'status', 'allowed') !== true) {
    throw new Error(`Installing the agent takes an administrator of ${cluster.name}; use another kubeconfig`);
  }
}

/** Installs the agent or replaces it. Its binding owns the rest, so that one deletion removes it all. */
export async function installAgent(
  cluster: Client,
  state: AgentState,
  { image, imagePullSecret }: AgentImage,
): Promise<void> {
  const name = agentName(state.fleetId);
  const selector = selectorOf(name);
  const metadata = {
    namespace: ACCOUNT_NAMESPACE,
    name,
    labels: { ...selector, [LABELS.system]: 'true' },
    ownerReferences: ownedBy(await grantAccess(cluster, name)),
  };
  // Not applied: what the last agent wrote there itself must go too.
  const secret = { ...typeMeta(Secret), metadata, data: toSecretData(state) };
  await ((await cluster.find(Secret, metadata)) ? cluster.update(secret) : cluster.create(secret));
  // Its replicas take turns by this. Made here, it has an owner and goes with the rest.
  await cluster.apply({ ...typeMeta(Lease), metadata }, { force: true });
  const deployment = roleDeployment({
    metadata,
    selector,
    // The pod of a node that dies is replaced only after five minutes, and by then the hub has failed the member over.
    replicas: 2,
    run: ['agent', `--agent-secret=${name}`],
    healthPort: HEALTH_PORT,
    container: {
      name: 'agent',
      image,
      env: [{ name: 'POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
    },
    pod: {
      imagePullSecrets: imagePullSecret ? [{ name: imagePullSecret }] : undefined,
      tolerations: [
        { key: 'node-role.kubernetes.io/control-plane', operator: 'Exists', effect: 'NoSchedule' },
      ],
    },
  });
  await cluster.apply(deployment, { force: true });
}

/** The best clue that the member has to why its agent has not reported. */
export async function diagnoseAgent(cluster: Client, fleetId: string): Promise<string> {
  const name = agentName(fleetId);
  const { items } = await cluster.list(Pod, {
    namespace: ACCOUNT_NAMESPACE,
    labels: { matchLabels: selectorOf(name) },
  });
  const pods = items.filter((pod) => !isBeingDeleted(pod));
  const pod = pods.find(({ status }) => findCondition(status, 'Ready')?.status !== 'True') ?? pods[0];
  if (!pod) return `it has no pod; see "kubectl -n ${ACCOUNT_NAMESPACE} describe deployment ${name}" there`;
  const { reason, message } =
    pod.status?.containerStatuses?.[0]?.state?.waiting ??
    pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False') ??
    {};
  const advice = `see "kubectl -n ${ACCOUNT_NAMESPACE} logs ${pod.metadata.name}" there`;
  return reason
    ? `its pod waits with ${reason}: ${message ?? advice}`
    : `it may have no way to the fleet API; ${advice}`;
}

function selectorOf(name: string): Record<string, string> {
  return { 'app.kubernetes.io/name': 'fleetkeel-agent', 'app.kubernetes.io/instance': name };
}
