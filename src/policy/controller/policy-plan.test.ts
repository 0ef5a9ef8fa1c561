import { expect, test } from 'vitest';
import { ownName, usualName } from '../entry.ts';
import { allot } from './configuration.ts';
import { contains } from './keep.ts';
import { withBoundedSettings } from './nesting.ts';
import { modeInForce, planPolicy } from './policy-plan.ts';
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

test.each([
  ['PolicyActive', 'protect', 'monitor', 'protect'],
  ['Loading', 'protect', 'monitor', 'monitor'],
  ['LoadFailed', 'protect', 'monitor', 'monitor'],
  ['LoadFailed', 'monitor', 'protect', 'monitor'],
  ['PolicyServerUnavailable', 'monitor', 'protect', 'protect'],
])('with %s, a policy written as %s that was in %s mode is in %s mode', (reason, written, before, mode) => {
  expect(modeInForce({ phase: 'active', reason }, written, before)).toBe(mode);
});

test("room on a server goes to the cluster's policies, then to the oldest, and a namespace has a share", () => {
  const policies = [
    ['tenant/first', 100],
    ['tenant/second', 100],
    ['other/first', 100],
    ['old', 700],
    ['new', 300],
    ['small', 1],
  ].map(([key, kib], day) => ({
    key,
    metadata: { namespace: key.split('/').at(-2), name: 'p', creationTimestamp: `2030-01-0${day + 1}` },
    spec: { settings: { text: 'x'.repeat(kib * 1024) } },
  }));
  const { admitted, leftOut } = allot({ spec: {} }, policies.toReversed());
  expect(admitted.map(({ key }) => key)).toEqual(['old', 'small', 'tenant/first']);
  expect([...leftOut].map(([{ key }, why]) => `${key}: ${/one \w+/.exec(why)[0]}`)).toEqual([
    'new: one server',
    'tenant/second: one namespace',
    'other/first: one server',
  ]);
});

test.each([
  [64, 2],
  [65, 0],
  [9000, 0],
])('of a policy and a group with settings %d levels deep, %d get room', (depth, count) => {
  const settings = JSON.parse(`${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`);
  const policies = [{ settings }, { policies: { plain: {}, deep: { settings } } }].map((spec) =>
    withBoundedSettings({ metadata: { name: 'p' }, spec }),
  );
  expect(allot({ spec: {} }, policies).admitted).toHaveLength(count);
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
