import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ownsEveryField } from '../../src/delivery/drift.ts';
import { survey } from '../../src/members/survey.ts';
import { untilServed } from '../../src/runtime/crd.ts';
import { startControlPlane } from '../../src/testing/index.ts';
import { configMap, deployment, widgetDefinition } from '../support/objects.ts';

// What the executor relies on and Kubernetes does not promise, pinned on each version that a member may run.
const SUPPORTED = ['1.29.4', '1.30.3', '1.31.4', '1.32.3', '1.33.4', '1.34.3'];

const manifests = [
  configMap('default', 'pinned'),
  deployment('default', 'pinned', 1),
  { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'pinned', labels: { a: 'b' } } },
  {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { namespace: 'default', name: 'pinned' },
    spec: { ports: [{ port: 80 }] },
  },
  {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata: { name: 'pinned', labels: { a: 'b' } },
  },
  {
    apiVersion: 'pinned.test/v1',
    kind: 'Widget',
    metadata: { namespace: 'default', name: 'pinned' },
    spec: { a: 1 },
  },
];

describe.each(SUPPORTED)('Kubernetes %s', (version) => {
  let plane;
  beforeAll(async () => {
    // An assets folder would be used whatever its version.
    plane = await startControlPlane({
      version,
      env: { ...process.env, FLEETKEEL_ASSETS: '', KUBEBUILDER_ASSETS: '' },
    });
    await untilServed(plane.client, await plane.client.create(widgetDefinition('pinned.test')));
  });
  afterAll(() => plane?.stop());

  test('is surveyed', async () => {
    const { kubernetesVersion, apiEnablements } = await survey(plane.client, {});
    expect(kubernetesVersion).toContain(`v${version}`);
    expect(apiEnablements).toContainEqual({
      groupVersion: 'pinned.test/v1',
      resources: [{ kind: 'Widget', name: 'widgets' }],
    });
  });

  test.each(manifests)(
    'an apply of a $kind with resourceVersion 1 only creates, and one with a UID only updates',
    async (manifest) => {
      const apply = (precondition) =>
        plane.client.apply(
          { ...manifest, metadata: { ...manifest.metadata, ...precondition } },
          { fieldManager: 'fleetkeel', force: true },
        );
      const strangersUid = { uid: '00000000-0000-0000-0000-000000000000' };

      await expect(apply(strangersUid)).rejects.toMatchObject({ code: 409 });
      const created = await apply({ resourceVersion: '1' });
      await expect(apply({ resourceVersion: '1' })).rejects.toMatchObject({ code: 409 });
      await expect(apply(strangersUid)).rejects.toThrow(/uid/i);

      expect((await apply({ uid: created.metadata.uid })).metadata.uid).toBe(created.metadata.uid);
      expect(ownsEveryField(created, manifest)).toBe(true);
    },
  );
});
