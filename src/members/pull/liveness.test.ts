import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { heartbeatFor, judgeLiveness } from './liveness.ts';

const healthy = { since: 0, heardAt: 100_000, healthyAt: 100_000 };
function outcome(hearing, limitMs, now) {
  const { verdict, taint } = judgeLiveness(hearing, limitMs, now);
  return [verdict?.reason, taint?.split('/')[1]].join(' ').trim();
}

it.each([
  [3000, 102_000, 'ClusterReady'],
  [3000, 103_000, 'ClusterNotReachable unreachable'],
  [300_000, 129_999, 'ClusterReady'],
  [300_000, 130_000, 'ClusterNotReachable'],
  [300_000, 400_000, 'ClusterNotReachable unreachable'],
])('with a limit of %d ms, an agent last heard at 100 s is at %d ms: %s', (limitMs, now, expected) => {
  expect(outcome(healthy, limitMs, now)).toBe(expected);
});

it('silence counts only from when the hub could listen, and until then what is stored stands', () => {
  expect(outcome({ ...healthy, since: 500_000 }, 30_000, 510_000)).toBe('');
  expect(outcome({ since: 500_000 }, 30_000, 530_000)).toBe('ClusterNotReachable unreachable');
});

it('a member whose agent reports a problem is not ready, and is tainted when that lasts', () => {
  const sick = (heardAt) => outcome({ ...healthy, heardAt, problem: 'etcd is down' }, 30_000, heardAt);
  expect([sick(110_000), sick(130_000)]).toEqual(['ClusterNotReady', 'ClusterNotReady not-ready']);
});

it('one lost heartbeat never counts, and nothing changes before the time that is given for it', () => {
  const property = fc.property(
    fc.integer({ min: 1000, max: 600_000 }),
    fc.nat(700_000),
    (limitMs, elapsed) => {
      expect(outcome(healthy, limitMs, 100_000 + 2 * heartbeatFor(limitMs))).toBe('ClusterReady');
      const now = 100_000 + elapsed;
      const { until = Number.MAX_SAFE_INTEGER } = judgeLiveness(healthy, limitMs, now);
      expect(outcome(healthy, limitMs, Math.max(now, until - 1))).toBe(outcome(healthy, limitMs, now));
    },
  );
  fc.assert(property, { seed: 6 });
});
