import semver from 'semver';
import { SYSTEM_NAMESPACE } from '../../api/keys.ts';
import { PACKAGE } from '../../api/package.ts';
import { createFleetId, readFleetId } from '../../delivery/fleet-id.ts';
import type { Client } from '../../kube/client.ts';
import type { ClusterConfig } from '../../kube/config.ts';
import { ClusterRoleBinding, ConfigMap, Namespace } from '../../kube/kinds.ts';
import { typeMeta, type KubeObject } from '../../kube/object.ts';
import { stringifyYaml } from '../../kube/yaml.ts';
import { installObjects } from '../install-objects.ts';
import { ADMIN_GROUP } from './certificates.ts';

export interface FleetSetup {
  /** What the hub needs there. */
  manifests: KubeObject[];
  /** Where others reach the fleet API, if that is known. */
  address: Pick<ClusterConfig, 'server' | 'ca'> | undefined;
  /** The id that this fleet has had. */
  fleetId: string | undefined;
}

const RELEASE = { namespace: SYSTEM_NAMESPACE, name: 'fleetkeel-release' };

/** Makes an API server a fleet API, or brings one up to date. Gives the fleet's id. */
export async function setUpFleetApi(
  fleet: Client,
  { manifests, address, fleetId }: FleetSetup,
): Promise<string> {
  const installed = semver.valid((await fleet.find(ConfigMap, RELEASE))?.data?.version);
  // An old replica that restarts during an upgrade must not put old CRDs back, which would drop new fields.
  if (!installed || semver.lte(installed, PACKAGE.version)) {
    const release: ConfigMap = {
      ...typeMeta(ConfigMap),
      metadata: RELEASE,
      data: { version: PACKAGE.version },
    };
    await installObjects(fleet, [{ ...typeMeta(Namespace), metadata: { name: SYSTEM_NAMESPACE } }, release]);
    await installObjects(fleet, [...manifests, adminBinding(), ...(address ? [clusterInfo(address)] : [])]);
  }
  await createFleetId(fleet, fleetId);
  return readFleetId(fleet);
}

function adminBinding(): ClusterRoleBinding {
  const apiGroup = 'rbac.authorization.k8s.io';
  return {
    ...typeMeta(ClusterRoleBinding),
    metadata: { name: ADMIN_GROUP },
    roleRef: { apiGroup, kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ apiGroup, kind: 'Group', name: ADMIN_GROUP }],
  };
}

/** The place and the form in which a cluster publishes its address. */
function clusterInfo({ server, ca }: Pick<ClusterConfig, 'server' | 'ca'>): ConfigMap {
  const cluster = { server, 'certificate-authority-data': ca && Buffer.from(ca).toString('base64') };
  return {
    ...typeMeta(ConfigMap),
    metadata: { namespace: 'kube-public', name: 'cluster-info' },
    data: {
      kubeconfig: stringifyYaml({ apiVersion: 'v1', kind: 'Config', clusters: [{ name: '', cluster }] }),
    },
  };
}
