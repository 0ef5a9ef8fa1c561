import { expect, test } from 'vitest';
import { configMap, policy as written } from '../../test/support/objects.ts';
import { choosePolicy } from './match.ts';

const policy = (namespace, title, selectors, spec) =>
  written(namespace, title, selectors, { priority: 0, preemption: 'Never', ...spec });
const template = configMap('shop', 'settings', {}, { labels: { app: 'web' } });
const kind = { apiVersion: 'v1', kind: 'ConfigMap' };
const labels = { ...kind, labelSelector: { matchLabels: { app: 'web' } } };
const name = { ...kind, name: 'settings' };
const winnerOf = (policies, claim) => choosePolicy([template], policies, claim)?.policy.metadata.name;

test.each([
  ['another version', { ...kind, apiVersion: 'v2' }],
  ['another kind', { ...kind, kind: 'Secret' }],
  ['another namespace', { ...kind, namespace: 'other' }],
  ['another name, whatever the labels', { ...labels, name: 'other' }],
  ['other labels', { ...kind, labelSelector: { matchLabels: { app: 'db' } } }],
])('a selector for %s does not match', (_what, selector) => {
  expect(winnerOf([policy(undefined, 'p', [selector])])).toBeUndefined();
});

test('a PropagationPolicy reaches no other namespace', () => {
  expect(winnerOf([policy('other', 'p', [kind])])).toBeUndefined();
});

test.each([
  [
    'a PropagationPolicy beats a closer cluster policy',
    policy('shop', 'z', [kind]),
    policy(undefined, 'a', [name]),
  ],
  [
    'a higher priority beats a closer selector',
    policy('shop', 'z', [kind], { priority: 1 }),
    policy('shop', 'a', [name]),
  ],
  ['a name beats labels', policy('shop', 'z', [kind, name]), policy('shop', 'a', [labels])],
  ['labels beat the kind alone', policy('shop', 'z', [labels]), policy('shop', 'a', [kind])],
  ['the first name breaks a tie', policy('shop', 'a', [kind]), policy('shop', 'z', [kind])],
])('%s', (_rule, winner, loser) => {
  expect([winnerOf([winner, loser]), winnerOf([loser, winner])]).toEqual([
    winner.metadata.name,
    winner.metadata.name,
  ]);
});

test('a policy keeps a template against a better one for as long as it matches', () => {
  const better = policy('shop', 'better', [name]);
  expect(winnerOf([better, policy(undefined, 'holder', [kind])], { name: 'holder' })).toBe('holder');
  expect(
    winnerOf([better, policy(undefined, 'holder', [{ ...kind, name: 'other' }])], { name: 'holder' }),
  ).toBe('better');
});

test.each([
  ['a higher priority', 'shop', 2, { namespace: 'shop' }, 'rival'],
  ['the same priority', 'shop', 1, { namespace: 'shop' }, 'holder'],
  ['a lower priority, against a cluster policy', 'shop', 0, {}, 'rival'],
  [
    'a higher priority, as a cluster policy against a namespaced one',
    undefined,
    9,
    { namespace: 'shop' },
    'holder',
  ],
])('a policy that preempts with %s', (_how, scope, priority, held, winner) => {
  const rival = policy(scope, 'rival', [name], { priority, preemption: 'Always' });
  const holder = policy(held.namespace, 'holder', [kind], { priority: 1 });
  expect(winnerOf([rival, holder], { ...held, name: 'holder' })).toBe(winner);
});
