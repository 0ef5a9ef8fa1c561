import { expect, test } from 'vitest';
import { convert } from './index.ts';

test('a Machine that waits at a hook says so as a provider of the old contract expects', () => {
  const conditions = [
    {
      type: 'Deleting',
      status: 'True',
      reason: 'WaitingForPreTerminateHook',
      message: '',
      lastTransitionTime: '2030-01-01T00:00:00Z',
    },
  ];
  const machine = {
    apiVersion: 'cluster.x-k8s.io/v1beta2',
    kind: 'Machine',
    metadata: { name: 'a' },
    status: { conditions },
  };
  const old = convert(machine, 'cluster.x-k8s.io/v1beta1', () => undefined);
  expect(old.status.conditions).toMatchObject([
    { type: 'PreTerminateDeleteHookSucceeded', status: 'False', reason: 'WaitingExternalHook' },
  ]);
  expect(convert(old, machine.apiVersion, () => undefined)).toEqual(machine);
});
