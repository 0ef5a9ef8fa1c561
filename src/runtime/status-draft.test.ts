import { expect, test } from 'vitest';
import { ManualClock } from '../testing/manual-clock.ts';
import { StatusDraft } from './status-draft.ts';

const ready = { type: 'Ready', status: 'True', reason: 'Fine', message: 'All is well' };

function newDraft(latest) {
  const clock = new ManualClock(Date.parse('2030-01-01T00:00:00.500Z'));
  return { clock, draft: new StatusDraft({ metadata: { name: 'a', generation: 4 } }, latest, clock) };
}

test('a condition gets the generation and a time in whole seconds', () => {
  const { draft } = newDraft();
  expect(draft.set(ready)).toBeUndefined();
  expect(draft.value.conditions).toEqual([
    { ...ready, observedGeneration: 4, lastTransitionTime: '2030-01-01T00:00:00Z' },
  ]);
});

test("a condition's time moves only when its status does", async () => {
  const { draft, clock } = newDraft();
  draft.set(ready);
  await clock.advance(60_000);
  expect(draft.set({ ...ready, message: 'Still well' })).toMatchObject(ready);
  expect(draft.condition('Ready').lastTransitionTime).toBe('2030-01-01T00:00:00Z');
  draft.set({ ...ready, status: 'False' });
  expect(draft.condition('Ready').lastTransitionTime).toBe('2030-01-01T00:01:00Z');
});

test('other conditions keep their places, and the status it started from is not touched', () => {
  const latest = { conditions: [{ type: 'Old' }, ready, { type: 'Theirs' }] };
  const copy = structuredClone(latest);
  const { draft } = newDraft(latest);
  draft.set({ ...ready, status: 'False' });
  draft.remove('Old');
  expect(draft.value.conditions.map(({ type }) => type)).toEqual(['Ready', 'Theirs']);
  expect(latest).toEqual(copy);
});

test('a message is cut to what Kubernetes allows', () => {
  const { draft } = newDraft();
  draft.set({ ...ready, message: 'x'.repeat(50_000) });
  expect(draft.condition('Ready').message).toHaveLength(32_768);
});
