import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { limitsOf, onDelete, rollingUpdate, scaleOnly } from './rollout.ts';

/** From its count and one letter for each Machine: available, unavailable or deleting. */
function set(replicas, letters = '') {
  const ordered = letters.split('').toSorted((left, right) => 'dua'.indexOf(left) - 'dua'.indexOf(right));
  return {
    replicas,
    machines: ordered.map((it) => it === 'a'),
    deleting: ordered.filter((it) => it === 'd').length,
  };
}
const limits = (desired, surge, unavailable) => ({ desired, surge, unavailable });

test.each([
  [{ replicas: 4 }, [1, 0]],
  [{ replicas: 5, maxSurge: '25%', maxUnavailable: '25%' }, [2, 1]],
  [{ replicas: 3, maxSurge: 0, maxUnavailable: '10%' }, [0, 1]],
  [{ replicas: 2, maxUnavailable: 7 }, [1, 2]],
])('%j allows a surge and an outage of %j', ({ replicas, ...given }, expected) => {
  const { surge, unavailable } = limitsOf({
    replicas,
    rollout: { strategy: { type: 'RollingUpdate', rollingUpdate: given } },
  });
  expect([surge, unavailable]).toEqual(expected);
});

test.each([
  ['starts with the surge', set(0), set(3, 'aaa'), limits(3, 1, 0), [1, 3]],
  ['waits until the new Machine is available', set(1, 'u'), set(3, 'aaa'), limits(3, 1, 0), [1, 3]],
  ['then lets one old Machine go', set(1, 'a'), set(3, 'aaa'), limits(3, 1, 0), [1, 2]],
  ['counts a Machine until it is gone', set(1, 'a'), set(2, 'daa'), limits(3, 1, 0), [1, 2]],
  ['does not spend the same Machine twice', set(1, 'a'), set(2, 'aaa'), limits(3, 1, 0), [1, 2]],
  ['with no surge, deletes first', set(0), set(3, 'aaa'), limits(3, 0, 1), [0, 2]],
  ['replaces a broken Machine before a sound one', set(1, 'a'), set(3, 'uaa'), limits(3, 1, 0), [1, 2]],
  ['keeps broken Machines while no new one works', set(1, 'u'), set(3, 'uuu'), limits(3, 1, 0), [1, 3]],
  ['follows a count of zero', set(1, 'a'), set(2, 'aa'), limits(0, 1, 0), [0, 0]],
])('a rolling update %s', (_what, current, old, given, expected) => {
  const step = rollingUpdate(current, [old], given);
  expect([step.current, ...step.old]).toEqual(expected);
});

test('a rolling update keeps its limits and ends, in whatever order things happen', () => {
  const small = fc.integer({ min: 0, max: 3 });
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 7 }),
      small,
      small,
      fc.array(fc.nat(), { maxLength: 80 }),
      (replicas, maxSurge, maxUnavailable, choices) => {
        const given = limitsOf({
          replicas,
          rollout: { strategy: { rollingUpdate: { maxSurge, maxUnavailable } } },
        });
        const sets = [
          { replicas: 0, letters: '' },
          { replicas, letters: 'a'.repeat(replicas) },
        ];
        const plan = () => {
          const [current, old] = sets.map((each) => set(each.replicas, each.letters));
          const step = rollingUpdate(current, [old], given);
          [sets[0].replicas, sets[1].replicas] = [step.current, step.old[0]];
        };
        const events = sets.flatMap((each) => [
          plan,
          () => (each.letters += 'u'.repeat(Math.max(0, each.replicas - each.letters.length))),
          () => (each.letters = each.letters.replace('u', 'a')),
          () => (each.letters = each.letters.replace('d', '')),
          () => {
            if (each.letters.replaceAll('d', '').length > each.replicas) {
              each.letters = each.letters.replace(each.letters.includes('u') ? 'u' : 'a', 'd');
            }
          },
        ]);
        for (const choice of [...choices, ...Array(300).keys()]) {
          events[choice % events.length]();
          const all = sets.map(({ letters }) => letters).join('');
          if (
            all.length > replicas + given.surge ||
            all.replace(/[^a]/g, '').length < replicas - given.unavailable
          ) {
            return false;
          }
        }
        return sets[0].letters === 'a'.repeat(replicas) && sets[1].letters === '';
      },
    ),
    { seed: 5, numRuns: 100 },
  );
});

test.each([
  ['replaces nothing by itself', set(0), set(3, 'aaa'), 3, [0, 3]],
  ['does not refill an old set', set(0), set(3, 'daa'), 3, [0, 2]],
  ['fills a gap once it is there', set(0), set(2, 'aa'), 3, [1, 2]],
  ['shrinks the old set first', set(1, 'a'), set(2, 'aa'), 2, [1, 1]],
])('OnDelete %s', (_what, current, old, desired, expected) => {
  const step = onDelete(current, [old], limits(desired, 0, 0));
  expect([step.current, ...step.old]).toEqual(expected);
});

test.each([
  [[3], 5, [5]],
  [[3], 1, [1]],
  [[3, 1], 3, [3, 1]],
  [[3, 1], 1, [1, 1]],
  [[3, 1], 0, [0, 0]],
])('a paused deployment takes %j to %i as %j', (counts, desired, expected) => {
  expect(scaleOnly(counts, limits(desired, 1, 0))).toEqual(expected);
});
