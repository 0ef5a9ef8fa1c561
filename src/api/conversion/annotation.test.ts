import { describe, expect, test } from 'vitest';
import { apiVersionOf } from '../../../test/support/schema-objects.ts';
import { convert } from './index.ts';

const KEY = 'cluster.x-k8s.io/conversion-data';
const INFRA = 'infrastructure.cluster.x-k8s.io';

const objectOf = (group, kind) => (version, content, annotations) => ({
  apiVersion: `${group}/${version}`,
  kind,
  metadata: { name: 'one', namespace: 'team', annotations },
  ...content,
});
const machine = objectOf('cluster.x-k8s.io', 'Machine');
const config = objectOf('bootstrap.cluster.x-k8s.io', 'KubeadmConfig');
const to = (version, object, lookUp = apiVersionOf) =>
  convert(object, object.apiVersion.replace(/[^/]+$/, version), lookUp);
const carried = ({ metadata }) => metadata.annotations?.[KEY];
const withArgs = (extraArgs) => ({ spec: { clusterConfiguration: { scheduler: { extraArgs } } } });

test('the stored form stays as it is', () => {
  const reference = { apiVersion: `${INFRA}/v1beta1`, kind: 'Box', name: 'a' };
  const stored = to(
    'v1beta2',
    machine('v1beta1', { spec: { nodeDrainTimeout: '300s', infrastructureRef: reference } }),
  );

  expect(carried(stored)).toMatchInlineSnapshot(
    `"{"v1beta1":[{"path":"spec.infrastructureRef","replaces":"eb6e3e68f99ee892c78b","value":{"apiVersion":"infrastructure.cluster.x-k8s.io/v1beta1","kind":"Box","name":"a","namespace":"team"}},{"path":"spec.nodeDrainTimeout","replaces":"5m","value":"300s"}]}"`,
  );
});

describe('an edit through the other version', () => {
  test('wins over how a duration was spelled', () => {
    const stored = to(
      'v1beta2',
      machine('v1beta1', { spec: { nodeDrainTimeout: '300s', nodeDeletionTimeout: '60s' } }),
    );
    stored.spec.deletion.nodeDrainTimeoutSeconds = 600;

    expect(to('v1beta1', stored).spec).toEqual({ nodeDrainTimeout: '10m', nodeDeletionTimeout: '60s' });
  });

  test('wins over the version and the UID of the object that was named before', () => {
    const infrastructureRef = { apiVersion: `${INFRA}/v1beta1`, kind: 'Box', name: 'a', uid: '1' };
    const stored = to('v1beta2', machine('v1beta1', { spec: { infrastructureRef } }));
    stored.spec.infrastructureRef.name = 'b';

    expect(to('v1beta1', stored).spec.infrastructureRef).toEqual({
      apiVersion: `${INFRA}/v1alpha1`,
      kind: 'Box',
      name: 'b',
      namespace: 'team',
    });
  });

  test('keeps the timeouts that it cannot see', () => {
    const shown = to(
      'v1beta1',
      config('v1beta2', { spec: { joinConfiguration: { timeouts: { etcdAPICallSeconds: 7 } } } }),
    );
    const edited = { ...shown, spec: { joinConfiguration: { discovery: { timeout: '1m' } } } };

    expect(to('v1beta2', edited).spec.joinConfiguration).toEqual({
      timeouts: { etcdAPICallSeconds: 7, tlsBootstrapSeconds: 60 },
    });
  });
});

test('arguments keep their order and their repeats, and only the repeats take room', () => {
  const args = [
    { name: 'v', value: '1' },
    { name: 'config', value: '/long' },
    { name: 'v', value: '2' },
  ];
  const shown = to('v1beta1', config('v1beta2', withArgs(args)));

  expect(shown).toMatchObject(withArgs({ v: '2', config: '/long' }));
  expect(JSON.parse(carried(shown)).v1beta2[0].value).toEqual([{ name: 'v', value: '1' }, 0, 1]);
  expect(to('v1beta2', shown)).toMatchObject(withArgs(args));
});

test('a reference to a kind that is not installed reads as v1beta1 of its group', () => {
  const stored = machine('v1beta2', {
    spec: { infrastructureRef: { apiGroup: INFRA, kind: 'Box', name: 'a' } },
  });

  expect(to('v1beta1', stored, () => undefined).spec.infrastructureRef.apiVersion).toBe(`${INFRA}/v1beta1`);
});

test('an old condition that somebody wrote lasts only until the controllers say something new', () => {
  const reporting = (status) => [
    { type: 'NodeHealthy', status, reason: 'R', message: '', lastTransitionTime: 't' },
  ];
  const written = [{ type: 'NodeHealthy', status: 'True', lastTransitionTime: 'old' }];
  const stored = to(
    'v1beta2',
    machine('v1beta1', { status: { conditions: written, v1beta2: { conditions: reporting('Unknown') } } }),
  );
  expect(to('v1beta1', stored).status.conditions).toEqual(written);

  stored.status.conditions = reporting('False');

  expect(to('v1beta1', stored).status.conditions).toMatchObject([{ type: 'NodeHealthy', status: 'False' }]);
});

describe('an annotation that conversion did not write', () => {
  const content = { spec: { version: 'v1.34.1' }, status: { phase: 'Running' } };

  test("is dropped if it is upstream's", () => {
    const upstream = JSON.stringify({ apiVersion: 'cluster.x-k8s.io/v1beta2', spec: { version: 'v1.30.0' } });

    expect(to('v1beta2', machine('v1beta1', content, { [KEY]: upstream }))).toEqual(
      machine('v1beta2', content),
    );
  });

  test.each([
    ['change a field', { path: 'spec.version', replaces: 'v1.34.1', value: 'bad' }],
    ['remove a field', { path: 'spec.version', replaces: 'v1.34.1' }],
    ['add a field that was not validated', { path: 'spec.taints', value: [{}] }],
    ['write the status', { path: 'status.nodeRef.name', value: 'other' }],
    ['store the wrong type', { path: 'spec.minReadySeconds', value: 'soon' }],
    ['pass a bound', { path: 'spec.minReadySeconds', value: -1 }],
  ])('cannot %s, and does not spoil a sound entry', (_what, entry) => {
    const v1beta2 = [entry, { path: 'status.failureDomain', value: 'west' }];
    const stored = to('v1beta2', machine('v1beta1', content, { [KEY]: JSON.stringify({ v1beta2 }) }));

    expect(stored).toEqual(
      machine('v1beta2', { ...content, status: { phase: 'Running', failureDomain: 'west' } }),
    );
  });

  test('cannot point a reference to another namespace', () => {
    const infrastructureRef = { apiVersion: `${INFRA}/v1beta1`, kind: 'Box', name: 'a' };
    const stored = to('v1beta2', machine('v1beta1', { spec: { infrastructureRef } }));
    stored.metadata.annotations[KEY] = carried(stored).replace('"team"', '"other"');

    expect(to('v1beta1', stored).spec.infrastructureRef).toEqual({ ...infrastructureRef, namespace: 'team' });
  });
});

describe('where there is no room', () => {
  test('the largest entry goes', () => {
    const args = ['x'.repeat(40_000), 'y'].map((value) => ({ name: 'v', value }));
    const initConfiguration = { timeouts: { discoverySeconds: 1 } };
    const shown = to('v1beta1', config('v1beta2', { spec: { ...withArgs(args).spec, initConfiguration } }));

    expect(carried(shown)).toBe(
      '{"v1beta2":[{"path":"spec.initConfiguration.timeouts.discoverySeconds","value":1}]}',
    );
  });

  test("the annotations stay within the API server's limit", () => {
    const full = { note: 'x'.repeat(256 * 1024 - 50) };

    expect(
      to('v1beta1', machine('v1beta2', { spec: { minReadySeconds: 5 } }, full)).metadata.annotations,
    ).toEqual(full);
  });
});
