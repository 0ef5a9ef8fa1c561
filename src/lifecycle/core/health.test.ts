import { expect, test } from 'vitest';
import { headroom, symptomOf } from './health.ts';

const at = (seconds) => new Date(seconds * 1000).toISOString();
const since = (type, status, seconds) => ({ type, status, lastTransitionTime: at(seconds) });
const cluster = (initialisedAt) => ({
  status: {
    initialization: { controlPlaneInitialized: initialisedAt !== undefined },
    conditions: [
      since('InfrastructureReady', 'True', 10),
      since('ControlPlaneInitialized', initialisedAt ? 'True' : 'False', initialisedAt ?? 0),
    ],
  },
});
const machine = (status, metadata) => ({
  kind: 'Machine',
  metadata: { name: 'm', creationTimestamp: at(0), ...metadata },
  status,
});
const node = (status) => ({
  kind: 'Node',
  metadata: { name: 'n' },
  status: { conditions: [since('Ready', status, 100)] },
});
const joined = machine({ nodeRef: { name: 'n' } });
const ofControlPlane = machine({}, { labels: { 'cluster.x-k8s.io/control-plane': '' } });
const unsure = machine({ nodeRef: { name: 'n' }, conditions: [since('NodeReady', 'Unknown', 40)] });
const checks = {
  unhealthyMachineConditions: [{ type: 'NodeReady', status: 'Unknown', timeoutSeconds: 30 }],
  unhealthyNodeConditions: [{ type: 'Ready', status: 'Unknown', timeoutSeconds: 60 }],
};

test.each([
  ['a ready Node', joined, node('True'), cluster(50), undefined],
  ['a silent Node', joined, node('Unknown'), cluster(50), ['UnhealthyNode', 160]],
  ['a Node that is gone', joined, undefined, cluster(50), ['NodeDeleted', 0]],
  ['a cluster that does not answer', joined, 'unknown', cluster(50), undefined],
  ['a condition of its own', unsure, node('True'), cluster(50), ['UnhealthyMachine', 70]],
  ['the same in a cluster that does not answer', unsure, 'unknown', cluster(50), undefined],
  ['a worker with no Node', machine({}), undefined, cluster(50), ['NodeStartupTimeout', 650]],
  ['a worker that may have joined unseen', machine({}), 'unknown', cluster(50), undefined],
  ['a worker that waits for the control plane', machine({}), undefined, cluster(), undefined],
  [
    'a first control plane Machine with no Node',
    ofControlPlane,
    'unknown',
    cluster(),
    ['NodeStartupTimeout', 610],
  ],
  [
    'the annotation',
    machine({}, { annotations: { 'cluster.x-k8s.io/remediate-machine': '' } }),
    node('True'),
    cluster(50),
    ['HasRemediateAnnotation', 0],
  ],
])('%s', (_what, subject, itsNode, itsCluster, expected) => {
  const symptom = symptomOf(subject, itsNode, itsCluster, { checks });
  expect(symptom && [symptom.reason, symptom.from / 1000]).toEqual(expected);
});

test.each([
  [{}, 5, 0],
  [{ unhealthyLessThanOrEqualTo: '50%' }, 2, 0],
  [{ unhealthyLessThanOrEqualTo: '50%' }, 3, -1],
  [{ unhealthyLessThanOrEqualTo: 0, unhealthyInRange: '[2-4]' }, 3, 1],
  [{ unhealthyInRange: '[2-4]' }, 1, -1],
])('under %j, with %i of 5 unhealthy, the headroom is %i', (triggerIf, unhealthy, expected) => {
  expect(headroom({ remediation: { triggerIf } }, 5, unhealthy)).toBe(expected);
});
