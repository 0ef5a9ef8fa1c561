import { expect, test } from 'vitest';
import { openScope } from '../../../test/support/runtime-scopes.ts';
import { eventually, ManualClock } from '../../testing/index.ts';
import { Preparations } from './preparations.ts';

test('work runs once, and a failure is reported until a later try has succeeded', async () => {
  const clock = new ManualClock();
  let tries = 0;
  const preparations = new Preparations(openScope({ clock }).scope, (key) =>
    ++tries === 1 ? Promise.reject(new Error('offline')) : Promise.resolve(`${key} is here`),
  );
  const get = () => preparations.get('1.34.3');
  expect([get(), get()]).toEqual([undefined, undefined]);
  await eventually(
    () => get,
    (read) => expect(read).toThrow('offline'),
  );
  expect(tries).toBe(1);

  await clock.advance(30_000);
  expect(get).toThrow('offline');
  expect(await eventually(get)).toBe('1.34.3 is here');
  expect(tries).toBe(2);
});
