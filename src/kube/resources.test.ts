import { expect, test } from 'vitest';
import { formatAmounts, requestsOf } from './resources.ts';

const needing = (cpu, more = {}) => ({ resources: { requests: { cpu } }, ...more });
const sidecar = (cpu) => needing(cpu, { restartPolicy: 'Always' });

test.each([
  ['containers add up', { containers: [needing('250m'), needing('1'), {}] }, '1250m'],
  [
    'an init container counts only if it needs more',
    { containers: [needing('1')], initContainers: [needing('500m'), needing('3')] },
    '3',
  ],
  [
    'a sidecar runs beside the containers',
    { containers: [needing('1')], initContainers: [sidecar('1')] },
    '2',
  ],
  [
    'a sidecar runs beside later init containers only',
    { containers: [], initContainers: [needing('5'), sidecar('1'), needing('4500m')] },
    '5500m',
  ],
  [
    'a request for the whole pod wins',
    { containers: [needing('1')], resources: { requests: { cpu: '4' } } },
    '4',
  ],
  ['overhead comes on top', { containers: [needing('1')], overhead: { cpu: '100m' } }, '1100m'],
])('%s', (_rule, pod, cpu) => {
  expect(formatAmounts(requestsOf(pod))).toEqual({ cpu, pods: '1' });
});
