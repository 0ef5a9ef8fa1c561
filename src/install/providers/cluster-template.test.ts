import { expect, test } from 'vitest';
import { configMap, listener, namespace, workshop, yamlOf } from '../../../test/support/provider-releases.ts';
import { describeObject } from '../../kube/object.ts';
import { renderClusterTemplate } from './cluster-template.ts';

const SETTINGS =
  '${CLUSTER_NAME} ${NAMESPACE} ${KUBERNETES_VERSION:=none} ${CONTROL_PLANE_MACHINE_COUNT} ${WORKER_MACHINE_COUNT:=2}';
const object = (kind, name, spec, version = 'v1beta1') => ({
  apiVersion: `cluster.x-k8s.io/${version}`,
  kind,
  metadata: { name },
  spec,
});
const files = {
  'cluster-template.yaml': yamlOf([configMap('a', { settings: `is ${SETTINGS}` }, { namespace: 'other' })]),
  'cluster-template-old.yaml': yamlOf(
    ['a', 'b'].map((name) => object('Cluster', name, { topology: { class: 'small' } })),
  ),
  'cluster-template-new.yaml': yamlOf([
    object(
      'Cluster',
      'a',
      { topology: { classRef: { name: '${CLASS:=small}', namespace: 'classes' } } },
      'v1beta2',
    ),
  ]),
  'cluster-template-whole.yaml': yamlOf([
    object('ClusterClass', 'own'),
    object('Cluster', 'a', { topology: { class: 'own' } }),
  ]),
  'clusterclass-small.yaml': yamlOf([object('ClusterClass', 'small')]),
};

function render(request, variables = {}) {
  const shop = workshop();
  shop.release('a', 'v1.0.0', [namespace('a')], { files });
  const context = { ...listener(), config: shop.config(variables), cluster: () => undefined };
  return renderClusterTemplate({ name: 'edge', namespace: 'team', infrastructure: 'a', ...request }, context);
}

test.each([
  [{}, {}, 'is edge team none 1 0'],
  [
    {},
    { CLUSTER_NAME: 'no', KUBERNETES_VERSION: 'v1.33.0', WORKER_MACHINE_COUNT: '4' },
    'is edge team v1.33.0 1 4',
  ],
  [
    { kubernetesVersion: 'v1.34.1', controlPlaneMachineCount: 3, workerMachineCount: 0 },
    { WORKER_MACHINE_COUNT: '4' },
    'is edge team v1.34.1 3 0',
  ],
])('the request %j with the variables %j %s', async (request, variables, settings) => {
  expect(await render(request, variables)).toEqual([configMap('a', { settings }, { namespace: 'team' })]);
});

test.each([
  ['old', ['ClusterClass team/small', 'Cluster team/a', 'Cluster team/b']],
  ['new', ['ClusterClass classes/small', 'Cluster team/a']],
  ['whole', ['ClusterClass team/own', 'Cluster team/a']],
])('the flavor %s has each ClusterClass once', async (flavor, expected) => {
  expect((await render({ flavor })).map(describeObject)).toEqual(expected);
});

test.each([
  [{ name: 'Edge' }, {}, 'The cluster\'s name "Edge"'],
  [{ namespace: 'a.b' }, {}, 'The target namespace "a.b"'],
  [{ kubernetesVersion: '1.34' }, {}, '--kubernetes-version must be a whole version'],
  [
    {},
    { CONTROL_PLANE_MACHINE_COUNT: '0' },
    'CONTROL_PLANE_MACHINE_COUNT must be a whole number, and at least 1',
  ],
  [{ flavor: 'none' }, {}, 'infrastructure-a v1.0.0 has no cluster-template-none.yaml'],
  [{ flavor: 'x/../../v1.0.0/metadata' }, {}, 'cannot be a file of a release'],
  [{ flavor: 'new' }, { CLASS: 'x/../metadata' }, 'cannot be a file of a release'],
  [{ from: 'a.yaml' }, {}, 'A template has one source'],
  [{ infrastructure: undefined }, {}, 'Name an infrastructure provider'],
  [{ infrastructure: 'local', flavor: '../large' }, {}, 'its flavors are machines, sandbox'],
])('the request %j with the variables %j is refused', async (request, variables, message) => {
  await expect(render(request, variables)).rejects.toThrow(message);
});
