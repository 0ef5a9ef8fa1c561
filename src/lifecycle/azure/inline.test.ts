import { expect, test } from 'vitest';
import { covers, formatKinds, inlineResources, ownedKinds, whyNotReady } from './inline.ts';

const GROUP = { apiVersion: 'resources.azure.com/v1api20200601', kind: 'ResourceGroup' };
const ownerOf = (...resources) => ({ metadata: { name: 'aks', namespace: 'team' }, spec: { resources } });

test('an inline resource says nothing of its namespace, its owners or its status', () => {
  const metadata = { name: 'a', namespace: 'other', labels: { a: 'b' }, ownerReferences: [{}], uid: '1' };
  expect(inlineResources(ownerOf({ ...GROUP, metadata, spec: { x: 1 }, status: {} }))).toEqual([
    { ...GROUP, metadata: { name: 'a', namespace: 'team', labels: { a: 'b' } }, spec: { x: 1 } },
  ]);
});

test.each([
  [
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' } },
    'is not of an Azure Service Operator group',
  ],
  [GROUP, 'needs a kind and a metadata.name'],
  [
    {
      ...GROUP,
      metadata: { name: 'a', annotations: { 'serviceoperator.azure.com/operator-namespace': 'x' } },
    },
    'has the annotation',
  ],
])('%j is refused, whatever the CRD let through', (resource, words) => {
  expect(() => inlineResources(ownerOf(resource))).toThrow(`spec.resources[0] ${words}`);
});

test.each([
  [{ status: 'True', observedGeneration: 2 }, true],
  [{ status: 'True', observedGeneration: 3 }, true],
  [{ status: 'True', observedGeneration: 1 }, false],
  [{ status: 'True' }, false],
  [{ status: 'False', observedGeneration: 2 }, false],
  [{ type: 'Other', status: 'True', observedGeneration: 2 }, false],
])('generation 2 with the condition %j is ready: %s', (condition, expected) => {
  const status = { conditions: [{ type: 'Ready', ...condition }] };
  expect(whyNotReady({ ...GROUP, metadata: { name: 'a', generation: 2 }, status }) === undefined).toBe(
    expected,
  );
});

test.each([
  [{ a: 1, b: 2 }, { a: 1 }, true],
  [{}, { a: null, b: [], c: {} }, true],
  [{ a: [{ b: 1, c: 2 }] }, { a: [{ b: 1 }] }, true],
  [{ a: [1, 2] }, { a: [1] }, false],
  [{}, { a: false }, false],
])('%j covers %j: %s', (stored, wanted, expected) => {
  expect(covers(stored, wanted)).toBe(expected);
});

test("owned kinds come from the annotation and the status, and are only ever ASO's", () => {
  const recorded = `${formatKinds([GROUP, GROUP])};Secret.v1.;Role.v1.rbac.authorization.k8s.io;nonsense`;
  const metadata = { annotations: { 'sigs.k8s.io/cluster-api-provider-azure-owned-aso-kinds': recorded } };
  const resources = [
    { resource: { group: 'resources.azure.com', version: 'v1', kind: 'ResourceGroup' } },
    { resource: { group: 'network.azure.com', version: 'v1', kind: 'Subnet' } },
  ];
  expect(ownedKinds({ metadata, status: { resources } })).toEqual([
    GROUP,
    { apiVersion: 'network.azure.com/v1', kind: 'Subnet' },
  ]);
});
