import { expect, test } from 'vitest';
import { deployment } from '../../../test/support/objects.ts';
import { ManualClock } from '../../testing/manual-clock.ts';
import { refOf } from '../names.ts';
import { workFor } from '../writer.ts';
import { Turnover } from './turnover.ts';

const manifest = deployment('shop', 'web', 1);
const workOn = (member) =>
  workFor({ member, template: { ...refOf(manifest), plural: 'deployments' }, manifest, annotations: {} });

test('gains count from the first of the edits that came together, and not from an earlier one', async () => {
  const clock = new ManualClock(0);
  const turnover = new Turnover(clock);
  turnover.noteWork(undefined, workOn('earlier'));
  await clock.advance(1000);
  turnover.noteEdit();
  turnover.noteWork(undefined, workOn('a'));
  await clock.advance(400);
  turnover.noteEdit();
  turnover.open();
  turnover.noteWork(undefined, workOn('a'));
  turnover.noteWork(workOn('b'), undefined);
  turnover.noteWork(workOn('c'), workOn('c'));
  expect(Object.fromEntries(turnover.gains())).toEqual({ a: 2, b: -1 });
});
