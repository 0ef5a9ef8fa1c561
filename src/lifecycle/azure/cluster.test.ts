import { describe, expect, test } from 'vitest';
import { BLOCK_MOVE, inline, newAzureNamespace, OWNED_KINDS } from '../../../test/support/azure.ts';
import { admin } from '../../../test/support/lifecycle.ts';
import { POLICY, ResourceGroup } from '../../../test/support/stand-in-aso.ts';
import {
  AzureASOManagedCluster as Infrastructure,
  AzureASOManagedControlPlane,
} from '../../api/azure/kinds.ts';
import { Cluster } from '../../api/lifecycle/cluster.ts';
import { eventually } from '../../testing/index.ts';
import { startClusters } from './cluster.ts';
import { shareAzure } from './context.ts';

const FINALIZER = 'cluster.cluster.x-k8s.io';
const ENDPOINT = { host: 'aks.hcp.invalid', port: 443 };
const groups = (...names) => ({ resources: names.map((name) => inline(ResourceGroup, name)) });

/** Alone, so that a test can speak for the control plane. */
async function setUp(clusterSpec) {
  const space = await newAzureNamespace(clusterSpec);
  let controller;
  const running = space.run((lifecycle) => (controller = startClusters(shareAzure(lifecycle, {}))));
  return { ...space, ...running, controller };
}

describe('an AzureASOManagedCluster', () => {
  test('that does not exist is no error, and is not tried again', async () => {
    const { controller, at, scope, logs, list } = await setUp();
    controller.enqueue(at('missing'));

    const counts = async () => (await scope.services.metrics.reconciles.get()).values;
    await eventually(counts, (values) =>
      expect(values).toEqual([{ labels: { controller: 'azure-cluster', result: 'success' }, value: 1 }]),
    );
    expect(logs.filter(({ controller: name }) => name)).toEqual([]);
    expect(await list(Infrastructure)).toEqual([]);
  });

  test('whose Cluster does not exist says so, and makes nothing', async () => {
    const { part, remove, untilCondition, list } = await setUp();
    const ownerReferences = [
      { apiVersion: 'cluster.x-k8s.io/v1beta1', kind: 'Cluster', name: 'gone', uid: '1' },
    ];
    await remove(Cluster, 'aks');
    await part(Infrastructure, groups('a'), { ownerReferences });

    expect((await untilCondition(Infrastructure, 'aks', 'Retrying')).message).toBe(
      'Cluster gone does not exist',
    );
    expect(await list(ResourceGroup)).toEqual([]);
  });

  test('gets its finalizer, blocks a move and records its kinds before it makes anything', async () => {
    const { part, lifecycle, until } = await setUp();
    const written = [];
    lifecycle.client.onWrite((object) => written.push(object));
    await part(Infrastructure, groups('a'));
    await until(Infrastructure, 'aks', { status: { resources: [{ ready: false }] } });

    const before = written.slice(
      0,
      written.findIndex(({ kind }) => kind === 'ResourceGroup'),
    );
    expect(before.at(-1).metadata).toMatchObject({
      finalizers: [FINALIZER],
      annotations: { [BLOCK_MOVE]: 'true', [OWNED_KINDS]: 'ResourceGroup.v1api20200601.resources.azure.com' },
    });
  });

  test('stops being ready when one of its resources does, and repeats what ASO says', async () => {
    const { part, report, until, untilProblem } = await setUp();
    await part(Infrastructure, { ...groups('a', 'b', 'c'), controlPlaneEndpoint: ENDPOINT });
    for (const name of ['a', 'b', 'c']) await report(ResourceGroup, name);
    await until(Infrastructure, 'aks', { status: { ready: true } });

    await report(ResourceGroup, 'b', 'False', { reason: 'QuotaExceeded', message: 'Too many groups' });

    expect((await untilProblem(Infrastructure, 'ResourceGroup b')).message).toBe(
      'ResourceGroup b: QuotaExceeded: Too many groups',
    );
    await until(Infrastructure, 'aks', {
      status: { ready: false, resources: [{ ready: true }, { ready: false }, { ready: true }] },
    });
  });

  test("is ready once it has copied the control plane's endpoint", async () => {
    const { part, report, patchStatus, until, untilProblem, find } = await setUp();
    const { metadata } = await part(Infrastructure, groups('a'));
    await report(ResourceGroup, 'a');
    await untilProblem(Infrastructure, 'Waiting for the endpoint of AzureASOManagedControlPlane aks');

    await part(AzureASOManagedControlPlane, {});
    await patchStatus(AzureASOManagedControlPlane, 'aks', { controlPlaneEndpoint: ENDPOINT });

    const resource = {
      group: 'resources.azure.com',
      version: 'v1api20200601',
      kind: 'ResourceGroup',
      name: 'a',
    };
    await until(Infrastructure, 'aks', {
      spec: { controlPlaneEndpoint: ENDPOINT },
      status: { ready: true, resources: [{ resource, ready: true }] },
    });
    expect((await find(ResourceGroup, 'a')).metadata.ownerReferences).toMatchObject([
      { uid: metadata.uid, controller: true },
    ]);
  });

  test('that is paused lets a move begin, and makes nothing that was not there', async () => {
    const { part, untilCondition, find, list } = await setUp({ paused: true, controlPlaneRef: undefined });
    await part(Infrastructure, groups('a'), { annotations: { [BLOCK_MOVE]: 'true' } });

    await untilCondition(Infrastructure, 'aks', 'Paused');
    expect((await find(Infrastructure, 'aks')).metadata.annotations).toBeUndefined();
    expect(await list(ResourceGroup)).toEqual([]);
  });

  test('that is being deleted keeps its finalizer while a resource is left, and needs no Cluster for it', async () => {
    const { part, patch, report, remove, untilCondition, find } = await setUp();
    await part(Infrastructure, groups('a'));
    await report(ResourceGroup, 'a');
    await patch(ResourceGroup, 'a', { metadata: { finalizers: ['example.com/azure'] } });
    await patch(Infrastructure, 'aks', { metadata: { ownerReferences: null } });

    await remove(Infrastructure, 'aks');

    expect((await untilCondition(Infrastructure, 'aks', 'Deleting')).message).toBe(
      'Waiting for the deletion of ResourceGroup a',
    );
    expect(await find(Infrastructure, 'aks')).toMatchObject({
      metadata: { finalizers: [FINALIZER] },
      status: { ready: false, resources: [{ resource: { name: 'a' }, ready: false }] },
    });
    expect((await find(ResourceGroup, 'a')).metadata.deletionTimestamp).toBeDefined();
  });

  test("that is being deleted goes after its last resource, and leaves others' alone", async () => {
    const { part, create, report, remove, untilGone, list } = await setUp();
    await create(ResourceGroup, 'foreign', {}, { annotations: { [POLICY]: 'manage' } });
    await part(Infrastructure, groups('a', 'b'));
    await report(ResourceGroup, 'b');

    await remove(Infrastructure, 'aks');

    await untilGone(Infrastructure, 'aks');
    expect((await list(ResourceGroup)).map(({ metadata }) => metadata.name)).toEqual(['foreign']);
  });

  test("stalls beside another provider's control plane", async () => {
    const controlPlaneRef = {
      apiGroup: 'controlplane.cluster.x-k8s.io',
      kind: 'KubeadmControlPlane',
      name: 'aks',
    };
    const { part, untilCondition } = await setUp({ controlPlaneRef });
    await part(Infrastructure, groups('a'));

    expect((await untilCondition(Infrastructure, 'aks', 'Stalled')).message).toContain(
      'AzureASOManagedCluster cannot be used without AzureASOManagedControlPlane',
    );
  });

  test('is the same object at v1alpha1', async () => {
    const { create, at } = await setUp();
    const older = { ...Infrastructure, apiVersion: 'infrastructure.cluster.x-k8s.io/v1alpha1' };
    await create(older, 'old', groups('a'));

    expect((await admin.get(Infrastructure, at('old'))).spec).toEqual(
      JSON.parse(JSON.stringify(groups('a'))),
    );
  });

  test.each([
    [
      'a ClusterRoleBinding',
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRoleBinding' },
      '*.azure.com',
    ],
    ['a Secret', { apiVersion: 'v1', kind: 'Secret' }, '*.azure.com'],
    [
      'a group that only starts alike',
      { apiVersion: 'a.azure.com.example.com/v1', kind: 'A' },
      '*.azure.com',
    ],
    [
      'a resource without a kind',
      { apiVersion: ResourceGroup.apiVersion },
      'spec.resources[0].kind: Required',
    ],
  ])('is refused with %s', async (_what, kind, words) => {
    const { part } = await newAzureNamespace();
    await expect(part(Infrastructure, { resources: [inline(kind, 'a')] })).rejects.toThrow(words);
  });
});
