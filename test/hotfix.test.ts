import { expect, test } from 'vitest';
import { timestamp } from '../src/kube/object.ts';
import {
  apply,
  copiesOf,
  expectSoon,
  expectStill,
  find,
  fleet,
  holdersOf,
  member1,
  newNamespace,
  patch,
  remove,
  statusJson,
} from './support/fleet.ts';
import { byKind, configMap, on, policy } from './support/objects.ts';

const holdUntil = (until) => ({ metadata: { annotations: { 'fleetkeel.io/hold-until': until } } });

async function onTwoMembers(metadata) {
  const namespace = await newNamespace();
  const settings = configMap(namespace, 'settings', { key: 'first' }, metadata);
  await apply(policy(namespace, 'all', [byKind(settings)], on('member1', 'member2')), settings);
  const values = async () => (await copiesOf(settings)).slice(0, 2).map((copy) => copy?.data.key);
  await expectSoon(values, ['first', 'first']);
  const state = async () => (await statusJson('-n', namespace)).workloads[0].copies[0];
  return { settings, values, state };
}

test('a hotfix stops repair and updates on its member alone, shows in status, and ends at its time', async () => {
  const { settings, values, state } = await onTwoMembers();
  await patch(member1, settings, { ...holdUntil('2999-01-01T00:00:00Z'), data: { key: 'mended' } });
  await patch(fleet, settings, { data: { key: 'second' } });

  await expectSoon(state, {
    member: 'member1',
    state: 'Hotfix',
    message: 'A hotfix stops updates and repair until 2999-01-01T00:00:00Z',
  });
  await expectSoon(values, ['mended', 'second']);
  await expectStill(values, ['mended', 'second']);

  await patch(member1, settings, holdUntil(timestamp(Date.now() + 3000)));
  await expectSoon(values, ['second', 'second']);
  await expectSoon(state, { member: 'member1', state: 'Ready' });
});

test('a time that cannot be read holds without end and says so, and a hotfix does not stop a removal', async () => {
  const { settings, values, state } = await onTwoMembers();
  await patch(member1, settings, { ...holdUntil('tomorrow'), data: { key: 'mended' } });
  await expectSoon(async () => (await state()).message, expect.stringContaining('"tomorrow" is not a time'));
  expect(await values()).toEqual(['mended', 'first']);

  await remove(fleet, settings);
  await expectSoon(() => holdersOf(settings), []);
});

test('the annotation on a template reaches no member', async () => {
  const { settings } = await onTwoMembers(holdUntil('2999-01-01T00:00:00Z').metadata);
  expect((await find(member1, settings)).metadata.annotations).not.toHaveProperty([
    'fleetkeel.io/hold-until',
  ]);
});
