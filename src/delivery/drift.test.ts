import { randomUUID } from 'node:crypto';
import { expect, inject, test } from 'vitest';
import { configMap, deployment } from '../../test/support/objects.ts';
import { Client } from '../kube/index.ts';
import { fingerprintOf, ownsEveryField } from './drift.ts';
import { FIELD_MANAGER } from './identity.ts';

const client = new Client(inject('cluster').config, { fieldManager: 'someone-else' });

function web() {
  const manifest = deployment('default', `drift-${randomUUID()}`, 2);
  Object.assign(manifest.spec.template.spec, {
    nodeSelector: { disk: 'ssd' },
    hostNetwork: false,
    volumes: [],
  });
  Object.assign(manifest.spec.template.spec.containers[0], {
    args: ['serve'],
    env: [{ name: 'MODE', value: 'live' }],
    ports: [{ containerPort: 53 }, { containerPort: 53, protocol: 'UDP' }],
    resources: { requests: { cpu: 0.5 } },
  });
  return manifest;
}

const container = '/spec/template/spec/containers/0';

async function driftAfter(manifest, change, options) {
  const applied = await client.apply(manifest, { fieldManager: FIELD_MANAGER });
  const live = await client.patch(manifest, manifest.metadata, change, options);
  return {
    byFingerprint: fingerprintOf(live) !== fingerprintOf(applied),
    afterRestart: !ownsEveryField(live, manifest),
  };
}

test.each([
  ['a changed number', { op: 'replace', path: '/spec/replicas', value: 9 }],
  ['a changed field of a list item', { op: 'replace', path: `${container}/image`, value: 'other' }],
  ['a removed list item', { op: 'remove', path: `${container}/env/0` }],
  ['a removed port whose protocol was given', { op: 'remove', path: `${container}/ports/1` }],
  ['a removed port whose protocol was defaulted', { op: 'remove', path: `${container}/ports/0` }],
  ['a longer atomic list', { op: 'add', path: `${container}/args/-`, value: '--debug' }],
  ['a larger atomic map', { op: 'add', path: '/spec/template/spec/nodeSelector/zone', value: 'a' }],
  ['a removed map', { op: 'remove', path: `${container}/resources` }],
  ['a zero value that was set', { op: 'add', path: '/spec/template/spec/hostNetwork', value: true }],
])('%s is drift', async (_what, operation) => {
  expect(await driftAfter(web(), [operation])).toEqual({ byFingerprint: true, afterRestart: true });
});

test.each([
  ['an added label', { op: 'add', path: '/metadata/labels', value: { added: 'yes' } }],
  ['an added list item', { op: 'add', path: `${container}/env/0`, value: { name: 'EXTRA', value: '1' } }],
  [
    'an added container',
    { op: 'add', path: '/spec/template/spec/containers/0', value: { name: 'sidecar', image: 'proxy' } },
  ],
  ['a changed default', { op: 'replace', path: '/spec/revisionHistoryLimit', value: 1 }],
])('%s is not', async (_what, operation) => {
  expect(await driftAfter(web(), [operation])).toEqual({ byFingerprint: false, afterRestart: false });
});

test('a change of status is not drift', async () => {
  expect(await driftAfter(web(), { status: { replicas: 1 } }, { subresource: 'status' })).toEqual({
    byFingerprint: false,
    afterRestart: false,
  });
});

test('a map from which our only key was taken is drift', async () => {
  const settings = configMap('default', `drift-${randomUUID()}`);
  expect(await driftAfter(settings, { data: { key: null, other: 'x' } })).toEqual({
    byFingerprint: true,
    afterRestart: true,
  });
});
