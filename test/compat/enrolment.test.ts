import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Cluster as Member } from '../../src/api/index.ts';
import { Cluster } from '../../src/api/lifecycle/cluster.ts';
import { conditionOf } from '../../src/api/lifecycle/contract.ts';
import { Client, kindOf, loadConfig, Secret, typeMeta } from '../../src/kube/index.ts';
import { toSecretData } from '../../src/kube/secrets.ts';
import { formatKubeconfig } from '../../src/kube/write-kubeconfig.ts';
import { eventually } from '../../src/testing/index.ts';
import { fleetkeelIn, succeeds, temporaryHome } from '../support/cli.ts';
import { certManagerStandIn, NO_GITHUB, yamlOf } from '../support/provider-releases.ts';

const data = process.env.FLEETKEEL_COMPAT_DATA && resolve(process.env.FLEETKEEL_COMPAT_DATA);
if (!data) throw new Error('Set FLEETKEEL_COMPAT_DATA to the folder of upstream data; see CONTRIBUTING.md');

const SLOW = { timeoutMs: 60_000 };

// Upstream's pods do not run here, so the test reports the status that they would.
test("a cluster with a ClusterClass joins and leaves the fleet once upstream's core has taken over", async () => {
  const { home, folder, remove } = temporaryHome();
  onTestFinished(remove);
  const fleetkeel = (...args) => succeeds(fleetkeelIn(home, args, { env: NO_GITHUB }));
  await fleetkeel('up', '--members=0');
  const [config, fleetConfig] = ['management', 'fleet'].map((context) =>
    loadConfig({ path: join(home, 'kubeconfig'), context }),
  );
  const [management, fleet] = [new Client(config), new Client(fleetConfig)];

  mkdirSync(join(folder, 'cert-manager/v1.0.0'), { recursive: true });
  const url = join(folder, 'cert-manager/v1.0.0/cert-manager.yaml');
  writeFileSync(url, yamlOf(certManagerStandIn()));
  const providers = [
    {
      name: 'cluster-api',
      type: 'CoreProvider',
      url: join(data, 'providers/cluster-api/latest/core-components.yaml'),
    },
  ];
  writeFileSync(join(folder, 'clusterctl.yaml'), yamlOf([{ providers, 'cert-manager': { url } }]));
  await fleetkeel('init', '--core=cluster-api', '--config', join(folder, 'clusterctl.yaml'));
  for (const type of ['Mutating', 'Validating']) {
    const kind = kindOf('admissionregistration.k8s.io/v1', `${type}WebhookConfiguration`);
    await management.delete(kind, { name: `capi-${type.toLowerCase()}-webhook-configuration` });
  }

  const at = { namespace: 'default', name: 'classy' };
  await management.create({
    ...typeMeta(Secret),
    metadata: { ...at, name: 'classy-kubeconfig' },
    data: toSecretData({ value: formatKubeconfig({ classy: config }) }),
  });
  const spec = { topology: { classRef: { name: 'standard' }, version: 'v1.34.3' } };
  await eventually(
    () => management.create({ ...typeMeta(Cluster), metadata: at, spec }).catch(() => undefined),
    Boolean,
    SLOW,
  );
  const conditions = [
    {
      type: 'Available',
      status: 'True',
      reason: 'Available',
      message: '',
      lastTransitionTime: '2030-01-01T00:00:00Z',
    },
  ];
  await management.patch(Cluster, at, { status: { conditions } }, { subresource: 'status' });

  const cluster = await eventually(
    () => management.get(Cluster, at),
    (it) => conditionOf(it, 'Enrolled')?.status === 'True',
    SLOW,
  );
  // The built-in core has stopped, or it would have added its finalizer.
  expect(cluster.metadata.finalizers).toBeUndefined();
  expect((await fleet.get(Member, at)).spec.apiEndpoint).toBe(config.server);
  await management.delete(Cluster, at);
  await eventually(
    () => fleet.find(Member, at),
    (member) => member === undefined,
    SLOW,
  );
});
