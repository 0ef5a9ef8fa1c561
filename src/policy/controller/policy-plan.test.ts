import { expect, test } from 'vitest';
import { ownName, usualName } from '../entry.ts';
import { admitted } from './configuration.ts';
import { contains } from './keep.ts';
import { planPolicy } from './policy-plan.ts';
import { standingOf } from './standing.ts';

const says = (state) => ({ report: { policies: { p: { revision: 'new', ...state } } } });
const loaded = says({ state: 'loaded' });
const failed = (isEarlierServing) => says({ state: 'failed', message: 'bad', isEarlierServing });
const upstream = (configVersion) => ({ silent: { configVersion } });

test.each([
  ['every pod has loaded it', [loaded, loaded], { type: 'served' }],
  ['one pod has an earlier entry', [loaded, says({ revision: 'old', state: 'loaded' })], { type: 'loading' }],
  ['one pod lacks it', [{ report: { policies: {} } }, loaded], { type: 'loading' }],
  [
    'one pod has nothing to fall back on',
    [failed(true), failed(false), loaded],
    { type: 'failed', isEarlierServing: false },
  ],
  ['one pod does not answer', [loaded, { unreachable: 'timeout' }], { type: 'down', message: 'timeout' }],
  ['no pod is ready', [], { type: 'down', message: 'why' }],
  ['its pods have not been asked', undefined, { type: 'unknown' }],
  ["Kubewarden's pods were started with this config", [upstream('7'), upstream('7')], { type: 'served' }],
  [
    "one of Kubewarden's pods was started with an earlier one",
    [upstream('7'), upstream('6')],
    { type: 'loading' },
  ],
])('when %s', (_what, sightings, standing) => {
  expect(
    standingOf({ id: 'p', revision: 'new', configVersion: '7', sightings, whyDown: 'why' }),
  ).toMatchObject(standing);
});

const broken = { type: 'failed', message: 'bad', isEarlierServing: false };
test.each([
  [{ type: 'served' }, false, {}, 'write active'],
  [{ type: 'loading' }, false, {}, 'remove pending'],
  [{ type: 'loading' }, true, {}, 'hold active'],
  [{ type: 'down' }, false, {}, 'remove pending'],
  [{ type: 'down' }, true, {}, 'write active'],
  [broken, false, {}, 'remove pending'],
  [broken, true, {}, 'write pending'],
  [broken, true, { failurePolicy: 'Ignore' }, 'remove pending'],
  [broken, true, { mode: 'monitor', failurePolicy: 'Fail' }, 'remove pending'],
  [{ ...broken, isEarlierServing: true }, true, {}, 'hold active'],
])('a policy that is %j, registered %s, with %j: %s', (standing, isRegistered, spec, expected) => {
  const { webhook, phase } = planPolicy({ spec: { mode: 'protect', ...spec } }, standing, isRegistered);
  expect(`${webhook} ${phase}`).toBe(expected);
});

test('the largest policies are left out of a configuration that would not fit', () => {
  const sized = (name, kib) => ({
    metadata: { name, uid: name },
    spec: { settings: { text: 'x'.repeat(kib * 1024) } },
  });
  const policies = [sized('huge', 800), sized('small', 1), sized('large', 300)];
  expect(admitted({ spec: {} }, policies).map(({ metadata }) => metadata.name)).toEqual(['small', 'large']);
});

test('the longest names still make distinct names of webhooks', () => {
  const named = (name) => ({
    kind: 'AdmissionPolicy',
    metadata: { namespace: 'n'.repeat(63), name: `${'a.'.repeat(120)}${name}` },
    spec: {},
  });
  const names = [usualName(named('x')), usualName(named('y')), ownName(named('z'))].map(
    (id) => `${id}.kubewarden.admission`,
  );
  expect(new Set(names).size).toBe(3);
  for (const name of names) {
    expect(name).toMatch(/^(?=.{1,253}$)[a-z\d]([-a-z\d]*[a-z\d])?(\.[a-z\d]([-a-z\d]*[a-z\d])?)*$/);
  }
});

test.each([
  [{ a: [{ b: 1, c: 2 }, { b: 3 }] }, { a: [{ b: 3 }] }, true],
  [{}, { a: [], b: false, c: '', d: {} }, true],
  [{ cpu: '500m' }, { cpu: '0.5' }, true],
  [{ a: true }, { a: false }, false],
  [{ a: [{ b: 1 }] }, { a: [{ b: 2 }] }, false],
  [{}, { a: { b: 'c' } }, false],
])('%j has all of %j: %s', (stored, desired, expected) => {
  expect(contains(stored, desired)).toBe(expected);
});
