import { HUB_USER } from '../../api/keys.ts';
import { ServiceAccount } from '../../kube/kinds.ts';
import { typeMeta, type KubeObject } from '../../kube/object.ts';
import { PUBLISHED_ADDRESS } from '../gateway/ends.ts';
import { USER_SERVER_RULES } from '../gateway/rules.ts';
import { binding, grant } from './grants.ts';
import { FLEET_ACCOUNT } from './names.ts';

/** On the fleet API: the server's account, what the hub does for it, and everyone's way to learn its address. */
export function proxyFleetGrants(): KubeObject[] {
  const apiGroup = 'rbac.authorization.k8s.io';
  const server = { kind: 'ServiceAccount', ...FLEET_ACCOUNT };
  const hub = { apiGroup, kind: 'User', name: HUB_USER };
  const users = { apiGroup, kind: 'Group', name: 'system:authenticated' };
  const address = { apiGroups: [''], resources: ['configmaps'], resourceNames: [PUBLISHED_ADDRESS.name] };
  const [name, published] = ['fleetkeel:proxy', PUBLISHED_ADDRESS.namespace];
  return [
    { ...typeMeta(ServiceAccount), metadata: FLEET_ACCOUNT },
    ...grant('ClusterRole', { name }, server, USER_SERVER_RULES),
    binding('Role', 'extension-apiserver-authentication-reader', { namespace: 'kube-system', name }, server),
    ...grant('Role', { namespace: FLEET_ACCOUNT.namespace, name: `${name}-tokens` }, hub, [
      {
        apiGroups: [''],
        resources: ['serviceaccounts/token'],
        resourceNames: [FLEET_ACCOUNT.name],
        verbs: ['create'],
      },
    ]),
    ...grant('Role', { namespace: published, name: `${name}-publisher` }, hub, [
      { ...address, verbs: ['create', 'patch', 'delete'] },
    ]),
    ...grant('Role', { namespace: published, name: `${name}-readers` }, users, [
      { ...address, verbs: ['get'] },
    ]),
  ];
}
