import { AddOnDeploymentConfig } from '../../api/add-on/deployment-config.ts';
import { ADD_ON_GROUP } from '../../api/add-on/keys.ts';
import type { Cluster } from '../../api/cluster/cluster.ts';
import type { Kind, KubeObject } from '../../kube/object.ts';
import type { NewCondition } from '../../runtime/conditions.ts';

export interface ConfigKind {
  group: string;
  resource: string;
  kind: Kind<KubeObject>;
  namespaced: boolean;
}

/** Every add-on takes this one. */
export const DEPLOYMENT_CONFIGS: ConfigKind = {
  group: ADD_ON_GROUP,
  resource: 'addondeploymentconfigs',
  kind: AddOnDeploymentConfig,
  namespaced: true,
};

export type Rendering =
  | { type: 'manifests'; manifests: KubeObject[] }
  /** What is on the member stays as it is, and the add-on's status says why. */
  | { type: 'blocked'; problem: string }
  /** The answer is a moment away, so nothing is written. */
  | { type: 'pending' };

/** Something that Fleetkeel runs on members. */
export interface AddOn {
  name: string;
  /** Where it goes on a member unless a config says otherwise. */
  namespace: string;
  /** Its own, beside AddOnDeploymentConfig. */
  configKinds: ConfigKind[];
  /** Removing it releases its objects, which go on running. */
  staysWhenRemoved?: boolean;
  /** Whether every member that does not opt out is to have it. */
  isAutomatic(): boolean;
  /** Cluster-scoped objects must have the namespace in their names: while it moves, a member has both sets. */
  render(member: Cluster, namespace: string): Rendering;
  /** Undefined while that is not known yet. Without this, it is available once its objects are healthy. */
  availability?(member: string): Omit<NewCondition, 'type'> | undefined;
  /** Calls back when one of its answers may have changed for a member, or for all. */
  onChange: (listener: (member?: string) => void) => void;
}
