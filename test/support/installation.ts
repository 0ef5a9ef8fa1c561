import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { kindOf } from '../../src/kube/index.ts';
import { repository } from './cli.ts';

const KINDS = [
  ...['Namespace', 'ConfigMap', 'Secret', 'Service', 'ServiceAccount'].map((kind) => kindOf('v1', kind)),
  ...['Deployment', 'StatefulSet'].map((kind) => kindOf('apps/v1', kind)),
  ...['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'].map((kind) =>
    kindOf('rbac.authorization.k8s.io/v1', kind),
  ),
  kindOf('policy/v1', 'PodDisruptionBudget'),
  kindOf('apiextensions.k8s.io/v1', 'CustomResourceDefinition'),
  kindOf('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration'),
  kindOf('clusterctl.cluster.x-k8s.io/v1alpha3', 'Provider'),
];

/** For each object of a kind that `init` writes, a value that any write but one of status would change. */
export async function snapshot(client) {
  const entries = [];
  for (const kind of KINDS) {
    if (!(await client.discovery.find(kind))) continue;
    for (const { metadata } of (await client.list(kind, { metadataOnly: true })).items) {
      const { namespace, name, uid, generation, resourceVersion, managedFields = [] } = metadata;
      const ours = managedFields
        .filter(({ manager }) => manager.startsWith('fleetkeel'))
        .map(({ time }) => time);
      entries.push([
        `${kind.kind} ${namespace ?? ''}/${name}`,
        [uid, generation ?? resourceVersion, ...ours].join(' '),
      ]);
    }
  }
  return Object.fromEntries(entries);
}

/** This package as a release of another version. Gives its folder. */
export function release(folder, version) {
  const copy = join(folder, `fleetkeel-${version}`);
  cpSync(join(repository, 'dist'), join(copy, 'dist'), { recursive: true });
  symlinkSync(join(repository, 'node_modules'), join(copy, 'node_modules'));
  const manifest = JSON.parse(readFileSync(join(repository, 'package.json'), 'utf8'));
  writeFileSync(join(copy, 'package.json'), JSON.stringify({ ...manifest, version }));
  return copy;
}
