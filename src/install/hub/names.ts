import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import { LABELS } from '../../api/keys.ts';
import type { KubeObject } from '../../kube/object.ts';

// What an installation's objects are called on the management cluster. All of these names are stored.

export const DEFAULT_NAMESPACE = 'fleetkeel-system';

export const HUB = 'fleetkeel-hub';
export const API = 'fleetkeel-api';
export const EXTERNAL_API = 'fleetkeel-api-external';
export const CONTROLLERS = 'fleetkeel-controllers';

export const CONFIG_MAPS = { settings: 'fleetkeel-settings', state: 'fleetkeel-state' } as const;

export const SECRETS = {
  keys: 'fleetkeel-keys',
  webhooks: 'fleetkeel-webhooks-tls',
  etcd: 'fleetkeel-etcd-tls',
  etcdClient: 'fleetkeel-etcd-client',
  api: 'fleetkeel-api-tls',
  controllers: 'fleetkeel-controllers-client',
  hub: 'fleetkeel-hub-client',
  admin: 'fleetkeel-admin',
  /** These two hold what the user supplies. */
  externalFleet: 'fleetkeel-external-fleet',
  apiFiles: 'fleetkeel-api-files',
} as const;

export const PORTS = { health: 8080, webhooks: 9443, api: 5443, etcd: 2379, etcdPeer: 2380 } as const;

export function etcdMembers(count: number): string[] {
  return ['a', 'b', 'c'].slice(0, count).map((letter) => `fleetkeel-etcd-${letter}`);
}

/** Without a namespace, for a cluster-scoped object. */
export function metadataFor(name: string, namespace?: string): ObjectMeta & { name: string } {
  return {
    name,
    namespace,
    labels: { [LABELS.installation]: 'true', 'app.kubernetes.io/part-of': 'fleetkeel' },
  };
}

/** Tells Argo CD and Flux never to delete the object, also when their application is deleted. */
export function kept<T extends KubeObject>(object: T): T {
  const annotations = {
    'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
    'kustomize.toolkit.fluxcd.io/prune': 'disabled',
  };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export function selectorOf(name: string): Record<string, string> {
  return { 'app.kubernetes.io/name': name };
}
