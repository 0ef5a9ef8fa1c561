import { expect, test } from 'vitest';
import { contractKind, definitionName } from './contract.ts';

test.each([
  ['AWSMachine', 'awsmachines'],
  ['AzureClusterIdentity', 'azureclusteridentities'],
  ['Gateway', 'gateways'],
  ['HostClass', 'hostclasses'],
])('the CRD of %s is %s', (kind, plural) => {
  expect(definitionName({ apiGroup: 'example.com', kind })).toBe(`${plural}.example.com`);
});

test.each([
  [{ v1beta1: 'v1beta1_v1alpha7_v1beta10_v1beta2' }, ['example.com/v1beta10', 'v1beta1']],
  [{ v1beta1: 'v2', v1beta2: 'v1_v2beta1' }, ['example.com/v1', 'v1beta2']],
  [{ v1alpha4: 'v1' }, undefined],
])('with the labels %j a kind is read as %j', (given, expected) => {
  const labels = Object.fromEntries(
    Object.entries(given).map(([contract, versions]) => [`cluster.x-k8s.io/${contract}`, versions]),
  );
  const found = contractKind({ apiGroup: 'example.com', kind: 'Host' }, labels);
  expect(found && [found.apiVersion, found.contract]).toEqual(expected);
});
