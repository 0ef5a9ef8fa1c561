import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import { ClusterManagementAddOn } from '../../api/add-on/add-on.ts';
import {
  ADD_ON_GROUP,
  ANNOTATIONS,
  CLUSTER_PROXY,
  LABELS,
  PROXY_GROUP,
  PROXY_MANAGER,
  PROXY_NAMESPACE,
} from '../../api/add-on/keys.ts';
import { ADD_ON_KINDS } from '../../api/add-on/kinds.ts';
import { ManagedProxyConfiguration } from '../../api/add-on/proxy-configuration.ts';
import { POLICY_ADD_ON } from '../../api/admission/keys.ts';
import type { Client } from '../../kube/client.ts';
import {
  ClusterRole,
  CustomResourceDefinition,
  Deployment,
  Namespace,
  RoleBinding,
} from '../../kube/kinds.ts';
import { typeMeta, type KubeObject, type UntypedObject } from '../../kube/object.ts';
import { binding, grant, RBAC } from '../../kube/rbac.ts';
import { hubSubject } from '../providers/built-in-objects.ts';
import type { Host } from '../providers/request.ts';
import { HUB, kept, metadataFor } from './names.ts';
import type { Settings } from './settings.ts';

const READ = ['get', 'list', 'watch'];
const KEEP = [...READ, 'create', 'patch', 'delete'];

const CLUSTER_RULES: PolicyRule[] = [
  { apiGroups: [ADD_ON_GROUP, PROXY_GROUP], resources: ['*'], verbs: READ },
  { apiGroups: [ADD_ON_GROUP, PROXY_GROUP], resources: ['*/status'], verbs: ['patch'] },
  { apiGroups: [ADD_ON_GROUP], resources: ['managedclusteraddons'], verbs: ['create', 'delete'] },
  // One for each member's add-ons.
  { apiGroups: [''], resources: ['namespaces'], verbs: ['get', 'create'] },
];

// The hub may make Deployments there, and a privileged pod would give it the node.
const UNPRIVILEGED = { 'pod-security.kubernetes.io/enforce': 'baseline' };

// Only in the namespace of the tunnel's server: whoever may make Deployments everywhere administers the cluster.
const PROXY_RULES: PolicyRule[] = [
  { apiGroups: [''], resources: ['secrets', 'services', 'serviceaccounts'], verbs: KEEP },
  { apiGroups: [''], resources: ['configmaps'], verbs: READ },
  { apiGroups: ['apps'], resources: ['deployments'], verbs: KEEP },
  { apiGroups: [RBAC], resources: ['roles', 'rolebindings'], verbs: KEEP },
  { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: KEEP },
];

/** What the hub needs to run add-ons. The CRDs come last, since it starts when it sees them. */
export function addOnSurroundings(host: Pick<Host, 'namespace' | 'local'>): KubeObject[] {
  const [hub, manager] = [hubSubject(host), { kind: ClusterRole.kind, name: PROXY_MANAGER }];
  const objects: UntypedObject[] = [
    ...grant(metadataFor(`${HUB}-add-ons`), CLUSTER_RULES, hub),
    kept({ ...typeMeta(Namespace), metadata: { name: PROXY_NAMESPACE, labels: UNPRIVILEGED } }),
    { ...typeMeta(ClusterRole), metadata: metadataFor(PROXY_MANAGER), rules: PROXY_RULES },
    binding(metadataFor(PROXY_MANAGER, PROXY_NAMESPACE), manager, hub),
  ];
  const definitions = ADD_ON_KINDS.map((kind) => kind.crd()).map((crd) =>
    kept({ ...crd, metadata: { ...crd.metadata, labels: { [LABELS.addOnApi]: 'true' } } }),
  );
  return [...objects, ...definitions];
}

/** The add-ons. The spec of cluster-proxy's configuration is left to the user, so that no later `init` undoes an edit. */
export function addOnDefaults({
  image,
  imagePullSecret,
}: Pick<Settings, 'image' | 'imagePullSecret'>): KubeObject[] {
  const annotations = {
    [ANNOTATIONS.image]: image,
    ...(imagePullSecret && { [ANNOTATIONS.imagePullSecret]: imagePullSecret }),
  };
  const definition: ClusterManagementAddOn = {
    ...typeMeta(ClusterManagementAddOn),
    metadata: { name: CLUSTER_PROXY },
    spec: {
      addOnMeta: {
        displayName: CLUSTER_PROXY,
        description: 'A tunnel that the member dials, through which the hub reaches it',
      },
      supportedConfigs: [
        {
          group: PROXY_GROUP,
          resource: 'managedproxyconfigurations',
          defaultConfig: { name: CLUSTER_PROXY },
        },
        { group: ADD_ON_GROUP, resource: 'addondeploymentconfigs' },
      ],
    },
  };
  const policy: ClusterManagementAddOn = {
    ...typeMeta(ClusterManagementAddOn),
    metadata: { name: POLICY_ADD_ON, annotations: { [ANNOTATIONS.image]: image } },
    spec: {
      addOnMeta: {
        displayName: POLICY_ADD_ON,
        description: 'The controller of admission policies, with a default server',
      },
      supportedConfigs: [{ group: ADD_ON_GROUP, resource: 'addondeploymentconfigs' }],
    },
  };
  return [
    definition,
    policy,
    { ...typeMeta(ManagedProxyConfiguration), metadata: { name: CLUSTER_PROXY, annotations } },
  ];
}

/** The name of an add-on CRD that someone else installed. Replacing it would break their controllers. */
export async function findForeignAddOnKind(client: Client): Promise<string | undefined> {
  const found = await Promise.all(
    ADD_ON_KINDS.map((kind) => client.find(CustomResourceDefinition, kind.crd().metadata)),
  );
  return found.find((crd) => crd && !crd.metadata.labels?.[LABELS.addOnApi])?.metadata.name;
}

/** Once the hub has stopped: stops the tunnel's server. Its Services stay, and with them its address. */
export async function removeProxyServer(client: Client): Promise<KubeObject[]> {
  if ((await findForeignAddOnKind(client)) || !(await client.discovery.find(ManagedProxyConfiguration))) {
    return [];
  }
  const namespace = (await client.find(ManagedProxyConfiguration, { name: CLUSTER_PROXY }))?.status
    ?.namespace;
  const found = await Promise.all([
    namespace ? client.find(Deployment, { namespace, name: CLUSTER_PROXY }) : undefined,
    client.find(RoleBinding, { namespace: PROXY_NAMESPACE, name: PROXY_MANAGER }),
  ]);
  const objects = found.filter((object) => object !== undefined);
  for (const object of objects) {
    await client.delete(object, object.metadata, { propagationPolicy: 'Foreground' });
  }
  return objects;
}
