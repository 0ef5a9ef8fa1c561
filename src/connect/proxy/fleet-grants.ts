import { HUB_USER } from '../../api/keys.ts';
import { ServiceAccount } from '../../kube/kinds.ts';
import { typeMeta, type KubeObject } from '../../kube/object.ts';
import { binding, grant, groupNamed, userNamed } from '../../kube/rbac.ts';
import { PUBLISHED_ADDRESS } from '../gateway/ends.ts';
import { USER_SERVER_RULES } from '../gateway/rules.ts';
import { FLEET_ACCOUNT } from './names.ts';

/** On the fleet API: the server's account, what the hub does for it, and everyone's way to learn its address. */
export function proxyFleetGrants(): KubeObject[] {
  const server = { kind: ServiceAccount.kind, ...FLEET_ACCOUNT };
  const [hub, users] = [userNamed(HUB_USER), groupNamed('system:authenticated')];
  const tokens = {
    apiGroups: [''],
    resources: ['serviceaccounts/token'],
    resourceNames: [FLEET_ACCOUNT.name],
  };
  const address = { apiGroups: [''], resources: ['configmaps'], resourceNames: [PUBLISHED_ADDRESS.name] };
  const clientCaReader = { kind: 'Role', name: 'extension-apiserver-authentication-reader' };
  const [name, published] = ['fleetkeel:proxy', PUBLISHED_ADDRESS.namespace];
  return [
    { ...typeMeta(ServiceAccount), metadata: FLEET_ACCOUNT },
    ...grant({ name }, USER_SERVER_RULES, server),
    binding({ namespace: 'kube-system', name }, clientCaReader, server),
    ...grant(
      { namespace: FLEET_ACCOUNT.namespace, name: `${name}-tokens` },
      [{ ...tokens, verbs: ['create'] }],
      hub,
    ),
    ...grant(
      { namespace: published, name: `${name}-publisher` },
      [{ ...address, verbs: ['create', 'patch', 'delete'] }],
      hub,
    ),
    ...grant({ namespace: published, name: `${name}-readers` }, [{ ...address, verbs: ['get'] }], users),
  ];
}
