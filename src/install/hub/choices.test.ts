import { expect, test } from 'vitest';
import { DEFAULT_IMAGE, PACKAGE } from '../../api/package.ts';
import { KUBERNETES_VERSION } from '../../testing/versions.ts';
import { FLEET_KUBERNETES_VERSION } from '../fleet-api.ts';
import { chooseSettings } from './choices.ts';
import { settingsIn, settingsObject } from './settings.ts';

const fresh = (choices = {}) => chooseSettings(undefined, choices);
const stored = (text) => ({
  metadata: { namespace: 'hub', name: 'settings' },
  data: { 'settings.json': text },
});

test('the fleet API runs the Kubernetes that the tests run', () => {
  expect(FLEET_KUBERNETES_VERSION).toBe(KUBERNETES_VERSION);
});

test('what is left out stays as it is installed, and an empty value takes it back', () => {
  const installed = fresh({
    image: 'images.example.com/fleetkeel:custom',
    fleetEndpoint: 'https://Fleet.Example.com:443/',
    fleetApiserverArg: ['oidc-client-id=fleet', '--v=2'],
    etcdReplicas: 3,
  });
  expect(installed).toMatchObject({
    fleetEndpoint: 'fleet.example.com:443',
    fleetApiserverArg: ['--oidc-client-id=fleet', '--v=2'],
  });
  expect(chooseSettings(installed, {}, 'elsewhere')).toEqual(installed);
  expect(chooseSettings(installed, { fleetEndpoint: '', fleetApiserverArg: [''] })).toEqual({
    ...installed,
    fleetEndpoint: undefined,
    fleetApiserverArg: [],
  });
});

test("etcd's image follows the repository and keeps its version, unless it came from elsewhere", () => {
  const old = {
    ...fresh({ kubeImageRepository: 'one.example.com' }),
    etcdImage: 'one.example.com/etcd:3.5.9-0',
  };
  const moved = { kubeImageRepository: 'two.example.com/k8s/' };
  expect(chooseSettings(old, moved).etcdImage).toBe('two.example.com/k8s/etcd:3.5.9-0');
  expect(chooseSettings({ ...old, etcdImage: 'mine/etcd:1' }, moved).etcdImage).toBe('mine/etcd:1');
});

test('an image that is tagged with its version follows an upgrade, and no other is guessed', () => {
  const after = (image) => chooseSettings({ ...fresh(), version: '0.0.1', image }, {}).image;
  expect(after('localhost/fleetkeel:0.0.1')).toBe(DEFAULT_IMAGE);
  expect(after('example.com:5000/fk:v0.0.1')).toBe(`example.com:5000/fk:v${PACKAGE.version}`);
  expect(() => after('example.com/fk:latest')).toThrow('--image');
  expect(() => after('example.com/fk:10.0.1')).toThrow('--image');
});

test.each([
  [{ fleetEndpoint: 'fleet.example.com' }, '--fleet-endpoint'],
  [{ fleetEndpoint: 'fleet.example.com:70000' }, '--fleet-endpoint'],
  [{ fleetEndpoint: '10.0.0.300:443' }, '--fleet-endpoint'],
  [{ fleetEndpoint: 'a b:443' }, '--fleet-endpoint'],
  [{ etcdReplicas: 2 }, '--etcd-replicas must be 1 or 3'],
  [{ fleetServiceType: 'Ingress' }, '--fleet-service-type must be one of'],
  [{ image: 'two words' }, '--image'],
  [{ image: '' }, '--image'],
  [{ storageClass: 'Fast!' }, '--storage-class'],
  [{ fleetApiserverArg: ['--encryption-provider-config=/x'] }, 'cannot set --encryption-provider-config'],
  [{ fleetApiserverArg: ['etcd_servers=x'] }, 'is not an argument'],
  [{ fleetApi: 'external', etcdReplicas: 3 }, '--etcd-replicas is only for a fleet API that init installs'],
  [{ fleetApi: 'none', fleetEndpoint: 'a:1' }, '--fleet-endpoint needs a fleet API'],
])('%j is refused by the name of its flag', (choices, message) => {
  expect(() => fresh(choices)).toThrow(message);
});

test("nothing may change that would abandon the fleet's data, but a fleet API may be added", () => {
  expect(() => chooseSettings(fresh(), { etcdReplicas: 3 })).toThrow('etcd was founded with 1');
  expect(() => chooseSettings(fresh(), { fleetApi: 'none' })).toThrow('abandoned');
  expect(() => chooseSettings(fresh({ fleetApi: 'external' }), { fleetApi: 'installed' })).toThrow(
    'abandoned',
  );
  const added = chooseSettings(fresh({ fleetApi: 'none' }), { fleetApi: 'installed', etcdReplicas: 3 });
  expect(added).toEqual(fresh({ etcdReplicas: 3 }));
});

test("a node's address goes with the NodePort, and an installation with no data may still change", () => {
  const exposed = fresh({ fleetServiceType: 'NodePort', fleetEndpoint: '192.0.2.1:32443' });
  expect(chooseSettings(exposed, { fleetServiceType: 'LoadBalancer' }).fleetEndpoint).toBeUndefined();
  expect(chooseSettings(exposed, { etcdReplicas: 3 }, undefined, false)).toEqual({
    ...exposed,
    etcdReplicas: 3,
  });
});

test('settings in the first stored format are read whole', () => {
  const first = {
    format: 1,
    version: '0.1.0',
    namespace: 'hub',
    image: 'example.com/fleetkeel:0.1.0',
    imagePullSecret: 'pull',
    fleetApi: 'installed',
    fleetEndpoint: '[2001:db8::1]:443',
    fleetServiceType: 'LoadBalancer',
    fleetApiserverArg: ['--v=2'],
    etcdReplicas: 3,
    etcdImage: 'example.com/etcd:3.6.5-0',
    kubeImageRepository: 'example.com',
    storageClass: 'fast',
  };
  expect(settingsIn(stored(JSON.stringify(first)))).toEqual(first);
  expect(settingsIn(settingsObject(first))).toEqual(first);
  expect(() => settingsIn(stored('{"format": 2}'))).toThrow(
    'A newer Fleetkeel wrote the ConfigMap hub/settings',
  );
  expect(() => settingsIn(stored('{'))).toThrow('Cannot read settings.json');
  expect(() => settingsIn(stored(JSON.stringify({ ...first, etcdReplicas: 2 })))).toThrow('etcdReplicas');
});
