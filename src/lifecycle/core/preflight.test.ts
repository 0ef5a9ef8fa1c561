import { expect, test } from 'vitest';
import { preflightProblem } from './preflight.ts';

test.each([
  ['v1.34.1', 'v1.34.3', 'v1.34.3', 'KubeadmConfigTemplate', '', undefined],
  ['v1.33.1', 'v1.34.3', 'v1.34.3', 'OtherTemplate', '', undefined],
  ['v1.34.3', 'v1.34.3', 'v1.34.10', 'OtherTemplate', '', undefined],
  ['v1.34.1', 'v1.34', 'v1.34.3', 'OtherTemplate', '', undefined],
  ['v1.33.1', 'v1.34.3', 'v1.34.3', 'KubeadmConfigTemplate', '', 'KubeadmVersionSkew'],
  ['v1.35.0', 'v1.34.3', 'v1.34.3', 'OtherTemplate', '', 'KubernetesVersionSkew'],
  ['v1.30.0', 'v1.34.3', 'v1.34.3', 'OtherTemplate', '', 'KubernetesVersionSkew'],
  ['v1.34.3', 'v1.34.3', 'v1.33.4', 'OtherTemplate', '', 'ControlPlaneIsStable'],
  ['v1.34.3', 'v1.34.3', 'v1.33.4', 'OtherTemplate', 'KubeadmVersionSkew, ControlPlaneIsStable', undefined],
  ['v1.35.0', 'v1.34.3', 'v1.33.4', 'KubeadmConfigTemplate', 'All', undefined],
])(
  'a worker of %s, with a control plane to be %s and at %s, by %s, skipping "%s", fails %s',
  (version, wanted, running, kind, skipped, check) => {
    const set = {
      metadata: { annotations: { 'machineset.cluster.x-k8s.io/skip-preflight-checks': skipped } },
      spec: { template: { spec: { version, bootstrap: { configRef: { kind } } } } },
    };
    const cluster = { status: { initialization: { controlPlaneInitialized: true } } };
    const problem = preflightProblem(set, cluster, {
      object: { spec: { version: wanted }, status: { version: running } },
    });
    expect(problem && /check (\w+)/.exec(problem)[1]).toBe(check);
  },
);
