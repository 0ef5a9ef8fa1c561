import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Cluster, Work } from '../../src/api/index.ts';
import { ConfigMap, Deployment, Namespace, Pod, Secret, typeMeta } from '../../src/kube/index.ts';
import { untilServed } from '../../src/runtime/crd.ts';
import { succeeds } from '../support/cli.ts';
import { denyOn } from '../support/denial.ts';
import {
  asInput,
  find,
  fleet,
  fleetkeel,
  kubectl,
  member1,
  member2,
  newNamespace,
  remove,
  unique,
  untilFleetIsWhole,
  whileStopped,
} from '../support/fleet.ts';
import { clearAway, stampsOf, untilReady } from '../support/holds.ts';
import {
  byKind,
  byName,
  configMap,
  deployment,
  on,
  overridePolicy,
  podSpec,
  policy,
  weighted,
  widgetDefinition,
  withPod,
} from '../support/objects.ts';

// No test here changes the fleet, so all of them start from the same one.

let namespace, web, api, key, placed;
const plan = (objects, ...flags) => fleetkeel(['plan', '-f', '-', ...flags], asInput(...objects));
const json = async (objects, ...flags) => JSON.parse((await plan(objects, '-o', 'json', ...flags)).stdout);
const linesOf = ({ changes }) =>
  changes.map(({ cluster, action, kind, name }) => `${cluster} ${action} ${kind} ${name}`);
const labelled = (object) => ({ ...object, metadata: { ...object.metadata, labels: { release: 'shop' } } });

beforeAll(async () => {
  namespace = await newNamespace();
  web = labelled(
    withPod(deployment(namespace, 'web', 2), {
      containers: [{ name: 'web', image: 'web:1', env: [{ name: 'MODE', value: 'old' }] }],
    }),
  );
  api = labelled(deployment(namespace, 'api', 1, { minReadySeconds: 0, revisionHistoryLimit: 3 }));
  key = {
    ...typeMeta(Secret),
    metadata: { namespace, name: 'key' },
    stringData: { password: 'the-old-password' },
  };
  placed = (spec) => policy(namespace, 'all', [Deployment, Secret, ConfigMap].map(byKind), spec);
  const clusterAffinity = {
    labelSelector: { matchExpressions: [{ key: 'retired', operator: 'DoesNotExist' }] },
  };
  await succeeds(
    fleetkeel(['apply', '-f', '-'], asInput(placed({ placement: { clusterAffinity } }), web, key)),
  );
  await kubectl(['apply', '-f', '-'], asInput(api));
  await untilReady(namespace, 9);
});
afterAll(() => clearAway(namespace));

test('input that is applied already is no change, and exits with 0', async () => {
  expect(await plan([web, api, key])).toMatchObject({
    status: 0,
    stdout: 'No member would change. Nothing was changed.\n',
  });
});

test('an update shows its fields once for all members, exits with 2, and writes nothing anywhere', async () => {
  const state = async () => [
    await stampsOf(Deployment, namespace),
    await find(fleet, web),
    (await fleet.list(Work, { metadataOnly: true })).items,
  ];
  const before = await state();
  const edited = withPod(web, podSpec('web:2'));

  const { status, stdout } = await plan([edited, configMap(namespace, 'new')]);

  expect(status).toBe(2);
  expect(stdout).toBe(
    [
      'member1, member2, member3',
      `  + ConfigMap ${namespace}/new`,
      `  ~ Deployment ${namespace}/web`,
      '      spec.template.spec.containers[web].env: [{"name":"MODE","value":"old"}] -> (none)',
      '      spec.template.spec.containers[web].image: "web:1" -> "web:2"',
      '',
      '3 to create, 3 to update on 3 members. Nothing was changed.\n',
    ].join('\n'),
  );
  expect((await json([edited])).changes[0]).toEqual({
    cluster: 'member1',
    action: 'update',
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    namespace,
    name: 'web',
  });
  expect(await state()).toEqual(before);
});

test('a field that kubectl applied and the input leaves out goes, unless another manager is to apply it', async () => {
  const edited = labelled(deployment(namespace, 'api', 1));
  expect((await json([edited])).outcomes[0].steps[0].fields).toEqual([
    { path: 'spec.revisionHistoryLimit', from: 3, to: 10 },
  ]);
  expect((await plan([edited], '--field-manager=someone-else')).status).toBe(0);
});

test("a Secret's values are in no output", async () => {
  const edited = { ...key, stringData: { password: 'the-new-password' } };
  for (const flags of [['--all'], ['-o', 'json']]) {
    const { stdout } = await plan([edited], ...flags);
    expect(stdout).toContain('data.password');
    for (const value of ['the-old-password', 'the-new-password']) {
      expect(stdout).not.toMatch(
        new RegExp(`${value}|${Buffer.from(value).toString('base64').slice(0, 16)}`),
      );
    }
  }
});

test('a Secret that the API refuses is not quoted', async () => {
  for (const stringData of [{ config: { password: 'hunter-two' } }, 'hunter-two', { pin: ['hunter-two'] }]) {
    const { status, stdout, stderr } = await plan([{ ...key, stringData }]);
    expect([status, (stdout + stderr).includes('hunter')]).toEqual([1, false]);
  }
});

test('an object that needs the same input to change its CRD is no error', async () => {
  const group = `${unique('plan')}.example.test`;
  function definitionWith(...fields) {
    const definition = widgetDefinition(group);
    const properties = Object.fromEntries(fields.map((field) => [field, { type: 'string' }]));
    definition.spec.versions[0].schema = { openAPIV3Schema: { type: 'object', properties } };
    return definition;
  }
  await untilServed(fleet, await fleet.apply(definitionWith('old')));
  onTestFinished(() => remove(fleet, definitionWith()));
  const widget = {
    apiVersion: `${group}/v1`,
    kind: 'Widget',
    metadata: { namespace, name: 'one' },
    added: 'yes',
  };
  expect((await json([widget])).errors).toHaveLength(1);
  expect((await json([definitionWith('old', 'added'), widget])).errors).toEqual([]);
});

test('a new division shows the replicas that move', async () => {
  const { outcomes } = await json([
    placed(weighted({ member1: 9, member2: 1, member3: 1 })),
    { ...web, spec: { ...web.spec, replicas: 11 } },
  ]);
  const movesOf = ({ steps }) => steps.find(({ name }) => name === 'web').replicas;
  expect(outcomes.map((outcome) => [outcome.clusters, movesOf(outcome)])).toEqual([
    [['member2', 'member3'], { from: 2, to: 1 }],
    [['member1'], { from: 2, to: 9 }],
  ]);
});

test("a member's label that would empty it shows the hold, and exits with 3", async () => {
  const { status, stdout } = await plan([
    { ...typeMeta(Cluster), metadata: { name: 'member3', labels: { retired: 'yes' } } },
  ]);
  expect(status).toBe(3);
  expect(stdout).toMatch(
    /^member3\n {2}- Deployment \S+api \(1 replica, held\)[^]*would hold 3 removals: member3 would lose 3 of its 3 workloads[^]*member3 has retired=yes/,
  );
});

test('deleting the namespace shows all that is in it as held', async () => {
  const preview = await json([{ ...typeMeta(Namespace), metadata: { name: namespace } }], '--delete');
  expect(preview.holds).toMatchObject([{ reason: 'NamespaceDeleted', copies: 12 }]);
  expect(linesOf(preview).filter((line) => line.startsWith('member1'))).toEqual(
    ['Deployment api', 'Deployment web', `Namespace ${namespace}`, 'Secret key'].map(
      (object) => `member1 remove ${object}`,
    ),
  );
});

test('--prune counts as deleted what the selector matches and the input lacks, and needs a selector', async () => {
  expect(linesOf(await json([web], '--prune', '-l', 'release=shop'))).toEqual(
    [1, 2, 3].map((number) => `member${number} remove Deployment api`),
  );
  for (const flags of [['--prune'], ['--prune', '-l', ''], ['-l', 'release=shop']]) {
    expect(await plan([web], ...flags)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('go together'),
    });
  }
});

test('a new namespace, a new CRD and an object of its kind are planned together', async () => {
  const [fresh, group] = [unique('fresh'), `${unique('plan')}.example.test`];
  const definition = widgetDefinition(group);
  const widget = { apiVersion: `${group}/v1`, kind: 'Widget', metadata: { namespace: fresh, name: 'one' } };
  const preview = await json([
    widget,
    policy(fresh, 'widgets', [{ ...byKind(widget), namespace: fresh }], on('member1')),
    policy(undefined, group, [byName(definition)], on('member1')),
    definition,
    { ...typeMeta(Namespace), metadata: { name: fresh } },
  ]);
  expect(preview.errors).toEqual([]);
  expect(preview.outcomes.find(({ clusters }) => clusters.includes('member1')).steps).toMatchObject([
    { action: 'create', kind: 'CustomResourceDefinition' },
    { action: 'create', kind: 'Namespace' },
    { action: 'create', kind: 'Widget', unchecked: expect.stringContaining('not there yet') },
  ]);
});

test("what a member's admission would deny, of an object or of its pods, exits with 1", async () => {
  const edited = withPod(web, podSpec('web:latest'));
  await denyOn(member1, deployment(namespace, 'sample', 1), ['apps', 'deployments'], {
    expression: 'false',
    message: 'no Deployments today',
  });
  const pod = { ...typeMeta(Pod), metadata: { namespace, name: 'sample' }, spec: podSpec('web:latest') };
  await denyOn(member2, pod, ['', 'pods'], {
    expression: "!object.spec.containers[0].image.endsWith(':latest')",
    message: 'pin the image',
  });

  const { status, stdout } = await plan([edited]);

  expect(status).toBe(1);
  expect(stdout).toMatch(
    /member1\n[^]*denied: .*no Deployments today\n\nmember2\n[^]*denied: its pods would be refused: .*pin the image\n\nmember3[^]*2 denied/,
  );
  expect((await plan([edited], '--no-member-checks')).status).toBe(2);
});

test('an object that a member has of its own, a failing override and a field that does not exist are errors', async () => {
  const own = await member1.create(configMap(namespace, 'own'));
  onTestFinished(() => remove(member1, own));
  expect(await plan([configMap(namespace, 'own')])).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('exists there and is not ours'),
  });

  const plaintext = [{ path: '/spec/nowhere/deep', operator: 'replace', value: 1 }];
  expect(
    await plan([overridePolicy(namespace, 'bad', [byName(web)], { overriders: { plaintext } })]),
  ).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(
      /error: OverridePolicy .*\/spec\/nowhere\/deep.*likewise for member2, member3/,
    ),
  });
  expect(await plan([{ ...web, spec: { ...web.spec, replicsa: 3 } }])).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/error: stdin:1: .*replicsa/),
  });
});

test('a member that cannot be asked is marked unknown, and its changes are still shown', async () => {
  await whileStopped('member2', async () => {
    const { outcomes } = await json([withPod(web, podSpec('web:2'))]);
    expect(outcomes.map(({ clusters, unknown, steps }) => [clusters, typeof unknown, steps.length])).toEqual([
      [['member1', 'member3'], 'undefined', 1],
      [['member2'], 'string', 1],
    ]);
  });
  await untilFleetIsWhole();
});
