import { expect, test } from 'vitest';
import { deployment, job, withPod, workload } from '../../test/support/objects.ts';
import { referencesOf } from './references.ts';

const namesIn = (manifest) =>
  referencesOf(manifest).map(({ kind, namespace, name }) => `${kind} ${namespace}/${name}`);

test('every way in which a pod names a ConfigMap, a Secret, a claim or an account is found', () => {
  const web = withPod(deployment('n', 'web', 1), {
    serviceAccountName: 'a',
    imagePullSecrets: [{ name: 'b' }],
    initContainers: [
      {
        env: [
          { value: 'plain' },
          { valueFrom: { configMapKeyRef: { name: 'c' } } },
          { valueFrom: { secretKeyRef: { name: 'd' } } },
        ],
      },
    ],
    containers: [{ envFrom: [{ configMapRef: { name: 'e' } }, { secretRef: { name: 'f' } }] }],
    volumes: [
      { configMap: { name: 'g' } },
      { secret: { secretName: 'h' } },
      { persistentVolumeClaim: { claimName: 'i' } },
      { projected: { sources: [{ configMap: { name: 'j' } }, { secret: { name: 'k' } }] } },
      { csi: { nodePublishSecretRef: { name: 'l' } } },
      { iscsi: { secretRef: { name: 'm' } } },
    ],
  });
  const namesOf = (wanted) =>
    referencesOf(web)
      .filter(({ kind }) => kind === wanted)
      .map(({ name }) => name)
      .join('');
  expect(['ServiceAccount', 'ConfigMap', 'Secret', 'PersistentVolumeClaim'].map(namesOf)).toEqual([
    'a',
    'cegj',
    'bdfhklm',
    'i',
  ]);
});

test("a CronJob's pods and an Ingress's certificates count", () => {
  const { spec } = withPod(job(), { imagePullSecrets: [{ name: 'pull' }] });
  const metadata = { namespace: 'n', name: 'x' };
  expect(
    namesIn({ apiVersion: 'batch/v1', kind: 'CronJob', metadata, spec: { jobTemplate: { spec } } }),
  ).toEqual(['Secret n/pull']);
  expect(
    namesIn({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'Ingress',
      metadata,
      spec: { tls: [{}, { secretName: 'tls' }] },
    }),
  ).toEqual(['Secret n/tls']);
});

test('the default account, the claims that a StatefulSet makes, and what an override mangled do not', () => {
  const set = workload('StatefulSet', 'n', 'db', { volumeClaimTemplates: [{ metadata: { name: 'data' } }] });
  const volumes = [
    null,
    { name: 'data', persistentVolumeClaim: { claimName: 'made' } },
    { configMap: { name: 7 } },
  ];
  expect(namesIn(withPod(set, { serviceAccountName: 'default', volumes, containers: 'none' }))).toEqual([]);
});
