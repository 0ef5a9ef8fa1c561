import { describe, expect, test } from 'vitest';
import {
  BLOCK_MOVE,
  inline,
  newAzureNamespace,
  OLDER_VERSION,
  OWNED_KINDS,
} from '../../../test/support/azure.ts';
import { admin, config, installDefinitions } from '../../../test/support/lifecycle.ts';
import { openScope } from '../../../test/support/runtime-scopes.ts';
import {
  ManagedCluster,
  minimalDefinition,
  POLICY,
  ResourceGroup,
} from '../../../test/support/stand-in-aso.ts';
import { AzureASOManagedCluster as Owner } from '../../api/azure/kinds.ts';
import { Cluster } from '../../api/lifecycle/cluster.ts';
import { BUILT_IN_RULES } from '../../install/providers/built-in-rules.ts';
import { ClusterRole, ClusterRoleBinding, CustomResourceDefinition, typeMeta } from '../../kube/index.ts';
import { eventually } from '../../testing/index.ts';
import { Lifecycle } from '../context.ts';
import { ownerReference } from '../ownership.ts';
import { startAzure } from './index.ts';

const group = (name, spec, annotations) => inline(ResourceGroup, name, spec, annotations);
const HOLD = { metadata: { finalizers: ['example.com/azure'] } };

async function setUp(...resources) {
  const space = await newAzureNamespace();
  const running = space.start();
  await space.part(Owner, { resources });
  await space.until(Owner, 'aks', { status: { resources: resources.map(() => ({})) } });
  return {
    ...space,
    ...running,
    /** Changes the list, and waits for the verdict on that. */
    change: async (...next) => {
      const { metadata } = await space.patch(Owner, 'aks', { spec: { resources: next } });
      await space.until(Owner, 'aks', { status: { observedGeneration: metadata.generation } });
    },
    pause: async (paused = true) => {
      await space.patch(Cluster, 'aks', { spec: { paused } });
      await space.untilCondition(Owner, 'aks', 'Paused', paused ? 'True' : 'False');
    },
    policies: async () =>
      (await space.list(ResourceGroup)).map(({ metadata }) => metadata.annotations[POLICY]),
    living: async () =>
      (await space.list(ResourceGroup)).flatMap(({ metadata }) =>
        metadata.deletionTimestamp ? [] : metadata.name,
      ),
  };
}

describe('inline resources', () => {
  test('follow their spec, are repaired, and stay in their namespace', async () => {
    const stray = {
      ...group('a', { location: 'here', tags: { team: 'x' } }),
      metadata: { name: 'a', namespace: 'default' },
    };
    const { change, patch, find, remove, until } = await setUp(stray);

    await change(group('a', { location: 'here' }));
    expect((await find(ResourceGroup, 'a')).spec).toEqual({ location: 'here' });

    await patch(ResourceGroup, 'a', { spec: { location: 'there' } });
    await until(ResourceGroup, 'a', { spec: { location: 'here' } });
    await remove(ResourceGroup, 'a');
    await until(ResourceGroup, 'a', { spec: { location: 'here' } });
  });

  test('are deleted when dropped, also after the status was lost, and are listed until they are gone', async () => {
    const { scope, start, patch, patchStatus, until, living, find } = await setUp(
      group('a'),
      inline(ManagedCluster, 'b'),
    );
    await scope.stop();
    await patch(ManagedCluster, 'b', HOLD);
    await patchStatus(Owner, 'aks', null);
    await patch(Owner, 'aks', { spec: { resources: [group('a')] } });
    start();

    await until(Owner, 'aks', { status: { resources: [{}, { resource: { name: 'b' }, ready: false }] } });
    expect((await find(ManagedCluster, 'b')).metadata.deletionTimestamp).toBeDefined();
    await patch(ManagedCluster, 'b', { metadata: { finalizers: null } });
    await until(Owner, 'aks', {
      metadata: { annotations: { [OWNED_KINDS]: 'ResourceGroup.v1api20200601.resources.azure.com' } },
      status: { resources: [{ resource: { name: 'a' } }] },
    });
    expect(await living()).toEqual(['a']);
  });

  test('are the same objects at another API version, and the status shows the one that was applied', async () => {
    const older = { ...ManagedCluster, apiVersion: OLDER_VERSION };
    const { change, find, until } = await setUp(inline(older, 'a'));
    const { uid } = (await find(ManagedCluster, 'a')).metadata;
    await until(Owner, 'aks', { status: { resources: [{ resource: { version: 'v1api20231001' } }] } });

    await change(inline(ManagedCluster, 'a'));

    await until(Owner, 'aks', { status: { resources: [{ resource: { version: 'v1api20240901' } }] } });
    expect((await find(ManagedCluster, 'a')).metadata.uid).toBe(uid);
  });

  test('are found at another version when the recorded one is no longer served', async () => {
    const { scope, start, patch, patchStatus, remove, untilGone, list } = await setUp(group('a'));
    await scope.stop();
    await patchStatus(Owner, 'aks', null);
    await patch(Owner, 'aks', {
      metadata: { annotations: { [OWNED_KINDS]: 'ResourceGroup.v1beta1.resources.azure.com' } },
    });
    await remove(Owner, 'aks');
    start();

    await untilGone(Owner, 'aks');
    expect(await list(ResourceGroup)).toEqual([]);
  });

  test('outlive any mistake that keeps the list from being applied', async () => {
    const { change, untilProblem, living } = await setUp(group('a'));
    const mistakes = [
      [
        [{ ...group('a'), kind: 'ResourceGruop' }],
        'ResourceGruop is not served in resources.azure.com/v1api20200601',
      ],
      [[{ ...group('a'), apiVersion: 'resources.azure.com/v1api2020' }], 'check the spelling'],
      [[{ ...group('a'), apiVersion: 'resource.azure.com/v1api20200601' }], 'no CRDs of resource.azure.com'],
      [[group('A')], 'metadata.name'],
      [[group('b'), group('b')], 'spec.resources[1] repeats ResourceGroup b'],
    ];
    for (const [resources, words] of mistakes) {
      await change(...[resources].flat());
      await untilProblem(Owner, words);
      expect(await living()).toEqual(['a']);
    }
  });

  test('outlive a changed name, if Azure would delete more with them', async () => {
    const { change, create, find, untilProblem, living } = await setUp(
      group('a'),
      group('b', { azureName: 'same' }),
    );
    await create(
      ManagedCluster,
      'aks',
      {},
      { ownerReferences: [ownerReference(await find(ResourceGroup, 'a'))] },
    );

    await change(group('typo'), group('b', { azureName: 'same' }));
    await untilProblem(
      Owner,
      'ResourceGroup a is no longer in spec.resources, but deleting it would delete ManagedCluster aks',
    );
    await change(group('a'), group('c', { azureName: 'same' }));
    await untilProblem(Owner, 'in Azure it is the same as ResourceGroup c');

    expect(await living()).toEqual(['a', 'b', 'c']);
  });

  test.each([
    ['drops them', ({ change }) => change()],
    ['is deleted', ({ remove }) => remove(Owner, 'aks')],
  ])('are not taken from another owner, which hands them over when it %s', async (_how, letGo) => {
    const space = await setUp(group('a'));
    const { create, find, until, untilCondition } = space;
    const { uid } = (await find(ResourceGroup, 'a')).metadata;
    await create(
      Owner,
      'heir',
      { resources: [group('a')] },
      { labels: { 'cluster.x-k8s.io/cluster-name': 'aks' } },
    );
    expect((await untilCondition(Owner, 'heir', 'Retrying')).message).toContain(
      'ResourceGroup a already belongs to AzureASOManagedCluster aks',
    );

    await letGo(space);

    await until(ResourceGroup, 'a', { metadata: { uid, ownerReferences: [{ name: 'heir' }] } });
  });

  test.each([
    ['for a move', { annotations: { 'clusterctl.cluster.x-k8s.io/delete-for-move': '' } }, 'Background'],
    ['with --cascade=orphan', {}, 'Orphan'],
  ])('outlive an owner that is deleted %s', async (_how, metadata, propagationPolicy) => {
    const { patch, at, find, living } = await setUp(group('a'));
    await patch(Owner, 'aks', { metadata });
    await admin.delete(Owner, at('aks'), { propagationPolicy });

    await eventually(
      async () => (await find(Owner, 'aks'))?.metadata.finalizers ?? [],
      (finalizers) => !finalizers.includes('cluster.cluster.x-k8s.io'),
    );
    expect(await living()).toEqual(['a']);
  });
});

describe('a pause', () => {
  test('changes only the policy, and gives each back the one that it had', async () => {
    const resources = [
      group('a', { location: 'here' }),
      group('b', {}, { [POLICY]: 'detach-on-delete' }),
      group('c'),
      group('d'),
    ];
    const { patch, pause, policies, find } = await setUp(...resources);
    await patch(ResourceGroup, 'c', { metadata: { annotations: { [POLICY]: 'detach-on-delete' } } });
    await patch(ResourceGroup, 'd', { metadata: { annotations: { [POLICY]: 'skip' } } });
    const essence = async () => {
      const { metadata, spec } = await find(ResourceGroup, 'a');
      return { spec, generation: metadata.generation, owners: metadata.ownerReferences };
    };
    const before = await essence();

    await pause();
    expect(await policies()).toEqual(['skip', 'skip', 'skip', 'skip']);
    expect(await essence()).toEqual(before);
    expect((await find(Owner, 'aks')).metadata.annotations).not.toHaveProperty([BLOCK_MOVE]);

    await pause(false);
    await eventually(policies, (found) =>
      expect(found).toEqual([undefined, 'detach-on-delete', 'detach-on-delete', 'skip']),
    );
    expect((await find(Owner, 'aks')).metadata.annotations).toHaveProperty([BLOCK_MOVE]);
  });

  test('does not undo a detach-on-delete that was written during it, just before a deletion', async () => {
    const { change, pause, patch, remove, find, policies } = await setUp(group('a'));
    await patch(ResourceGroup, 'a', HOLD);
    await pause();
    await change(group('a', {}, { [POLICY]: 'detach-on-delete' }));
    await remove(Owner, 'aks');
    await patch(Cluster, 'aks', { spec: { paused: false } });
    await eventually(async () => (await find(ResourceGroup, 'a')).metadata.deletionTimestamp);
    expect(await policies()).toEqual(['detach-on-delete']);
  });

  test('reaches resources whose spec cannot be applied', async () => {
    const { change, pause, policies } = await setUp(group('a'));
    await change({ ...group('a'), kind: 'Typo' });
    await pause();
    expect(await policies()).toEqual(['skip']);
  });

  test('holds back pruning and deletion, which then reach Azure', async () => {
    const { change, pause, patch, remove, until, living, policies } = await setUp(group('a'), group('b'));
    for (const name of ['a', 'b']) await patch(ResourceGroup, name, HOLD);
    await pause();
    await change(group('a'));
    await remove(Owner, 'aks');
    await until(Owner, 'aks', { status: { observedGeneration: 3 } });
    expect(await living()).toEqual(['a', 'b']);

    await pause(false);

    await eventually(living, (names) => names.length === 0);
    expect(await policies()).toEqual([undefined, undefined]);
  });

  test('is not lifted by the loss of its Cluster', async () => {
    const { pause, patch, remove, living, policies } = await setUp(group('a'));
    await patch(ResourceGroup, 'a', HOLD);
    await pause();

    await remove(Cluster, 'aks');
    await remove(Owner, 'aks');

    await eventually(living, (names) => names.length === 0);
    expect(await policies()).toEqual(['skip']);
  });
});

describe('a kind of another ASO group', () => {
  test('is waited for, with what to install and then what to grant', async () => {
    const { namespace, part, untilProblem, until } = await newAzureNamespace();
    const Network = { apiVersion: `${namespace}.azure.com/v1`, kind: 'Network' };
    const rbac = 'rbac.authorization.k8s.io';
    const metadata = { name: namespace };
    const rules = [
      ...BUILT_IN_RULES['infrastructure-azure-aso'],
      {
        apiGroups: ['apiextensions.k8s.io'],
        resources: ['customresourcedefinitions'],
        verbs: ['list', 'watch'],
      },
    ];
    await admin.apply({ ...typeMeta(ClusterRole), metadata, rules });
    await admin.apply({
      ...typeMeta(ClusterRoleBinding),
      metadata,
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: namespace },
      subjects: [{ apiGroup: rbac, kind: 'User', name: namespace }],
    });
    const asHub = { ...config, user: { ...config.user, impersonate: { user: namespace } } };
    startAzure(new Lifecycle(openScope().scope, asHub, namespace), {
      AZURE_AUTHORITY_HOST: 'http://127.0.0.1:1',
    });
    await part(Owner, { resources: [inline(Network, 'a')] });
    await untilProblem(
      Owner,
      `crdPattern='resources.azure.com/*;containerservice.azure.com/*;${namespace}.azure.com/*'`,
    );

    const definition = minimalDefinition(Network);
    await installDefinitions([definition]);
    await untilProblem(Owner, 'ClusterRole with the label cluster.x-k8s.io/aggregate-to-manager=true');

    const verbs = ['get', 'list', 'watch', 'create', 'patch', 'delete'];
    const granted = { apiGroups: [definition.spec.group], resources: ['*'], verbs };
    await admin.apply({ ...typeMeta(ClusterRole), metadata, rules: [...rules, granted] });
    await until(Owner, 'aks', { status: { resources: [{ resource: { kind: 'Network' } }] } });
    expect(await admin.delete(CustomResourceDefinition, definition.metadata)).toBe(true);
  });
});
