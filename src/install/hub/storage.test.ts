import { expect, test } from 'vitest';
import { chooseSettings } from './choices.ts';
import { storageProblem } from './storage.ts';

const storageClass = (name, provisioner, isDefault = true) => ({
  metadata: { name, annotations: { 'storageclass.kubernetes.io/is-default-class': String(isDefault) } },
  provisioner,
});
const volume = (spec = {}, phase = 'Available') => ({
  metadata: { name: 'disk' },
  spec: { accessModes: ['ReadWriteOnce'], capacity: { storage: '10Gi' }, ...spec },
  status: { phase },
});
const claim = { namespace: 'fleetkeel-system', name: 'data-fleetkeel-etcd-a-0' };
const problem = (storage, choices = {}) =>
  storageProblem({ claims: [], volumes: [], classes: [], ...storage }, chooseSettings(undefined, choices));
const manual = storageClass('manual', 'kubernetes.io/no-provisioner');

test.each([
  ['a default class that provisions', { classes: [storageClass('gp', 'disk.example.com')] }, {}],
  ['a chosen class that provisions', { classes: [storageClass('gp', 'x', false)] }, { storageClass: 'gp' }],
  ['a volume of no class', { volumes: [volume()] }, {}],
  [
    'a volume of the default class',
    { classes: [manual], volumes: [volume({ storageClassName: 'manual' })] },
    {},
  ],
  [
    'a volume of a class that is only a name',
    { volumes: [volume({ storageClassName: 'x' })] },
    { storageClass: 'x' },
  ],
  ['a volume that is reserved for the claim', { volumes: [volume({ claimRef: claim })] }, {}],
  ['a claim that is bound already', { claims: [{ metadata: claim, status: { phase: 'Bound' } }] }, {}],
])('etcd can start with %s', (_what, storage, choices) => {
  expect(problem(storage, choices)).toBeUndefined();
});

test.each([
  ['nothing', {}, {}, 'there is no default StorageClass'],
  ['a class that is not the default', { classes: [storageClass('gp', 'x', false)] }, {}, 'choose from gp'],
  ['a misspelt class', { classes: [storageClass('gp', 'x')] }, { storageClass: 'pg' }, 'pg does not exist'],
  ['a volume of another class', { classes: [manual], volumes: [volume()] }, {}, 'manual provisions nothing'],
  ['a small volume', { volumes: [volume({ capacity: { storage: '8G' } })] }, {}, '0 of the 1'],
  [
    "another's volume",
    { volumes: [volume({ claimRef: { ...claim, name: 'db' } }, 'Bound')] },
    {},
    '0 of the 1',
  ],
  ['a released volume', { volumes: [volume({ claimRef: claim }, 'Released')] }, {}, '0 of the 1'],
  ['too few volumes', { volumes: [volume(), volume()] }, { etcdReplicas: 3 }, '2 of the 3'],
])('etcd cannot start with %s', (_what, storage, choices, message) => {
  expect(problem(storage, choices)).toContain(message);
});
