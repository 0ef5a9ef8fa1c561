import { ClusterManagementAddOn } from '../api/add-on/add-on.ts';
import { ANNOTATIONS, LABELS } from '../api/add-on/keys.ts';
import { POLICY_ADD_ON, POLICY_NAMESPACE } from '../api/admission/keys.ts';
import { DEFAULT_IMAGE } from '../api/package.ts';
import type { AddOn } from '../connect/add-ons/add-on.ts';
import { policyAddOnObjects } from '../policy/add-on.ts';
import type { Connection } from '../runtime/connection.ts';
import type { Scope } from '../runtime/scope.ts';

/** The add-on `policy`. Its ClusterManagementAddOn says which image it runs, and whether every member is to have it. */
export function policyAddOn(scope: Scope, management: Connection): AddOn {
  const definitions = management.informer(ClusterManagementAddOn);
  return {
    name: POLICY_ADD_ON,
    namespace: POLICY_NAMESPACE,
    configKinds: [],
    // Deleting a server's Service under its webhooks would refuse every request that they match.
    staysWhenRemoved: true,
    isAutomatic: () => definitions.get(POLICY_ADD_ON)?.metadata.labels?.[LABELS.automatic] === 'true',
    render(_member, namespace) {
      if (namespace !== POLICY_NAMESPACE) {
        return {
          type: 'blocked',
          problem: `The policy controller runs only in ${POLICY_NAMESPACE}; name no install namespace for it`,
        };
      }
      const image =
        definitions.get(POLICY_ADD_ON)?.metadata.annotations?.[ANNOTATIONS.image] ?? DEFAULT_IMAGE;
      return { type: 'manifests', manifests: policyAddOnObjects(namespace, image) };
    },
    onChange: (listener) =>
      definitions.subscribe(scope, ({ object }) => object.metadata.name === POLICY_ADD_ON && listener()),
  };
}
