import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { Pod } from '../../src/kube/index.ts';
import { repository, succeeds } from '../support/cli.ts';
import { apply, conditionOf, copiesOf, expectSoon, find, member1, newNamespace } from '../support/fleet.ts';
import { checkHelmVersion, runHelm } from '../support/helm.ts';
import { byKind, deployment, job, on, policy, weighted, workload } from '../support/objects.ts';

const chart = join(repository, 'test/compat/chart');

const helm = (namespace, verb, ...flags) =>
  runHelm(verb, 'shop', ...(verb === 'uninstall' ? [] : [chart]), '-n', namespace, '--wait', ...flags);
const objectsIn = (namespace) => ({
  deployment: deployment(namespace, 'deployment'),
  statefulset: workload('StatefulSet', namespace, 'statefulset'),
  daemonset: workload('DaemonSet', namespace, 'daemonset'),
  job: job(namespace, 'job'),
  hook: job(namespace, 'hook'),
});

async function prepare(spec) {
  const namespace = await newNamespace();
  const objects = objectsIn(namespace);
  await apply(policy(namespace, 'all', Object.values(objects).map(byKind), spec));
  return { namespace, objects };
}

beforeAll(checkHelmVersion);

describe('helm install --wait', () => {
  test.each([
    ['duplicated', {}, [2, 2, 2]],
    ['divided', weighted({ member1: 1, member2: 1 }), [1, 1, undefined]],
  ])(
    'returns when %s workloads are ready on every member, and uninstall removes them',
    async (_how, spec, ready) => {
      const { namespace, objects } = await prepare(spec);

      await succeeds(helm(namespace, 'install', '--wait-for-jobs', '--timeout=90s'));

      const counts = async (object, field) => (await copiesOf(object)).map((copy) => copy?.status[field]);
      expect(await counts(objects.deployment, 'readyReplicas')).toEqual(ready);
      expect(await counts(objects.statefulset, 'readyReplicas')).toEqual(ready);
      expect(await counts(objects.daemonset, 'numberReady')).toEqual([2, 2, 2]);
      expect(new Set((await counts(objects.job, 'succeeded')).filter(Boolean))).toEqual(new Set([1]));

      await succeeds(helm(namespace, 'uninstall'));
      await expectSoon(
        async () => (await Promise.all(Object.values(objects).map(copiesOf))).flat().filter(Boolean),
        [],
      );
    },
  );

  test.each(['Deployment', 'StatefulSet', 'DaemonSet', 'Job'])(
    'fails on a %s that does not come up, and names it',
    async (kind) => {
      const { namespace } = await prepare(on('member1', 'member2'));
      const name = kind.toLowerCase();

      const { status, stderr } = await helm(
        namespace,
        'install',
        '--wait-for-jobs',
        '--timeout=8s',
        '--set',
        `${name}=broken`,
      );

      expect(status).toBe(1);
      expect(stderr).toContain(`${kind}/${namespace}/${name}`);
      // A timeout alone would prove nothing, so the same release must come up once it is mended.
      await succeeds(helm(namespace, 'uninstall'));
      await succeeds(helm(namespace, 'install', '--wait-for-jobs', '--timeout=90s'));
    },
  );
});

test('a pre-upgrade hook runs afresh on each upgrade, and one that fails stops the upgrade', async () => {
  const { namespace, objects } = await prepare({});
  await succeeds(helm(namespace, 'install', '--timeout=90s'));
  const runs = new Set();

  for (const tag of ['2', '3']) {
    await succeeds(helm(namespace, 'upgrade', '--timeout=90s', '--set', `deployment=${tag}`));
    for (const { metadata, status } of await copiesOf(objects.hook)) {
      if (status.succeeded === 1) runs.add(metadata.uid);
    }
    expect(
      (await copiesOf(objects.deployment)).map(({ spec, status }) => [
        spec.template.spec.containers[0].image,
        status.updatedReplicas,
      ]),
    ).toEqual(Array.from({ length: 3 }, () => [`shop:${tag}`, 2]));
  }
  expect(runs.size).toBe(6);

  const failed = await helm(namespace, 'upgrade', '--timeout=90s', '--set', 'deployment=4,hook=broken');
  expect(failed).toMatchObject({ status: 1, stderr: expect.stringContaining('pre-upgrade hooks failed') });
  expect(await conditionOf(objects.hook, 'Failed')).toMatchObject({ reason: 'DeadlineExceeded' });
  expect((await find(member1, objects.deployment)).spec.template.spec.containers[0].image).toBe('shop:3');
});

test('a release that Helm made on a member is taken over without a restart', async () => {
  const { namespace, objects } = await prepare({ ...on('member1'), conflictResolution: 'Overwrite' });
  await succeeds(helm(namespace, 'install', '--kube-context=member1', '--wait-for-jobs', '--timeout=90s'));
  const pods = async () => (await member1.list(Pod, { namespace })).items.map(({ metadata }) => metadata.uid);
  const before = await pods();

  await succeeds(helm(namespace, 'install', '--wait-for-jobs', '--timeout=90s'));

  expect(await pods()).toEqual(before);
  const { metadata } = await find(member1, objects.deployment);
  expect(
    metadata.managedFields.filter(({ subresource }) => !subresource).map(({ manager }) => manager),
  ).toEqual(['fleetkeel']);
});
