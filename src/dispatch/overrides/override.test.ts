import { describe, expect, test } from 'vitest';
import { configMap, deployment, overridePolicy } from '../../../test/support/objects.ts';
import { overrideImage } from './override-image.ts';
import { override, overridesFor } from './override.ts';

const member = { metadata: { name: 'member1', labels: { tier: 'gold' } }, spec: {} };
const DIGEST = `sha256:${'a'.repeat(64)}`;
const run = (manifest, overriders) =>
  override(manifest, [overridePolicy('shop', 'p', [], { overriders })], member);
const plaintext = (operator, path, value) => ({ plaintext: [{ operator, path, value }] });

function pod() {
  return {
    initContainers: [{ name: 'init', image: 'busybox' }],
    containers: [{ name: 'web', image: 'web:1', args: ['a', 'b', 'a'] }],
  };
}
const web = () => deployment('shop', 'web', 1, { template: { spec: pod() } });

test.each([
  ['nginx', 'Registry', 'replace', 'mirror.test', 'mirror.test/nginx'],
  ['team/web:1', 'Registry', 'replace', 'mirror.test', 'mirror.test/team/web:1'],
  ['host.test:5000/team/web:1', 'Registry', 'remove', undefined, 'team/web:1'],
  ['localhost/web', 'Registry', 'add', ':5000', 'localhost:5000/web'],
  [`host.test/web:1@${DIGEST}`, 'Repository', 'replace', 'team/app', `host.test/team/app:1@${DIGEST}`],
  ['web:1', 'Tag', 'add', '-arm', 'web:1-arm'],
  ['web:1', 'Tag', 'replace', DIGEST, `web@${DIGEST}`],
  [`web:1@${DIGEST}`, 'Tag', 'replace', '2', 'web:2'],
  [`web@${DIGEST}`, 'Tag', 'remove', undefined, 'web'],
])('%s with %s %s %s is %s', (image, component, operator, value, expected) => {
  expect(overrideImage(image, { component, operator, value })).toBe(expected);
});

describe('overriders', () => {
  const registry = { imageOverrider: [{ component: 'Registry', operator: 'replace', value: 'mirror.test' }] };

  test('reach init containers and CronJobs, and leave the template as it was', () => {
    const spec = { jobTemplate: { spec: { template: { spec: pod() } } } };
    const cronJob = {
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { namespace: 'shop', name: 'nightly' },
      spec,
    };
    expect(run(cronJob, registry).manifest.spec.jobTemplate.spec.template.spec).toMatchObject({
      initContainers: [{ image: 'mirror.test/busybox' }],
      containers: [{ image: 'mirror.test/web:1' }],
    });
    expect(spec.jobTemplate.spec.template.spec).toEqual(pod());
  });

  test('with a predicate change one image only', () => {
    const predicate = { path: '/spec/template/spec/containers/0/image' };
    const { manifest } = run(web(), { imageOverrider: [{ ...registry.imageOverrider[0], predicate }] });
    expect(manifest.spec.template.spec).toMatchObject({
      initContainers: [{ image: 'busybox' }],
      containers: [{ image: 'mirror.test/web:1' }],
    });
  });

  test("append to and remove from one container's command and arguments", () => {
    const { manifest } = run(web(), {
      commandOverrider: [{ containerName: 'init', operator: 'add', value: ['sh'] }],
      argsOverrider: [
        { containerName: 'web', operator: 'remove', value: ['a'] },
        { containerName: 'web', operator: 'add', value: ['c'] },
      ],
    });
    expect(manifest.spec.template.spec).toEqual({
      initContainers: [{ name: 'init', image: 'busybox', command: ['sh'] }],
      containers: [{ name: 'web', image: 'web:1', args: ['b', 'c'] }],
    });
  });

  test('add labels, and replace or remove only those that are there', () => {
    const { manifest } = run(configMap('shop', 'a', {}, { labels: { old: '1', gone: '1' } }), {
      labelsOverrider: [
        { operator: 'add', value: { 'a.test/new': '2' } },
        { operator: 'replace', value: { old: '2', absent: '2' } },
        { operator: 'remove', value: { gone: '', absent: '' } },
      ],
      annotationsOverrider: [{ operator: 'remove', value: { absent: '' } }],
    });
    expect(manifest.metadata).toEqual({
      namespace: 'shop',
      name: 'a',
      labels: { old: '2', 'a.test/new': '2' },
    });
  });

  test('patch JSON and YAML inside a string, and keep large integers exact', () => {
    const port = [{ operator: 'replace', subPath: '/db/port', value: 2 }];
    const { manifest } = run(
      configMap('shop', 'a', {
        'a.json': '{"db": {"port": 1}, "id": 9007199254740993}',
        'a.yaml': 'db:\n  port: 1\n',
      }),
      {
        fieldOverrider: [
          { fieldPath: '/data/a.json', json: port },
          { fieldPath: '/data/a.yaml', yaml: port },
        ],
      },
    );
    expect(manifest.data).toEqual({
      'a.json': '{"db":{"port":2},"id":9007199254740993}',
      'a.yaml': 'db:\n  port: 2\n',
    });
  });

  test('run plaintext last, which may add to annotations that the template lacks', () => {
    const { manifest } = run(web(), {
      plaintext: [
        { operator: 'replace', path: '/metadata/labels/a', value: 'plaintext' },
        { operator: 'add', path: '/metadata/annotations/a.test~1b', value: 'c' },
      ],
      labelsOverrider: [{ operator: 'add', value: { a: 'labels' } }],
    });
    expect(manifest.metadata).toMatchObject({ labels: { a: 'plaintext' }, annotations: { 'a.test/b': 'c' } });
  });

  test.each([
    [
      'a container that is not there',
      {
        imageOverrider: [
          { ...registry.imageOverrider[0], predicate: { path: '/spec/template/spec/containers/5/image' } },
        ],
      },
      'nothing at /spec/template/spec/containers/5/image',
    ],
    [
      'a tag that is none',
      { imageOverrider: [{ component: 'Tag', operator: 'replace', value: 'a b' }] },
      'neither a tag nor a digest',
    ],
    ['a missing path', plaintext('replace', '/spec/replica', 1), 'cannot replace /spec/replica'],
    ['a path through a number', plaintext('add', '/spec/replicas/x', 1), 'cannot add /spec/replicas/x'],
    ['a negative index', plaintext('replace', '/spec/template/spec/containers/-1', {}), 'cannot replace'],
    ["JavaScript's own keys", plaintext('add', '/__proto__/x', 1), 'cannot add'],
    ['a new name', plaintext('replace', '/metadata/name', 'other'), 'may not change'],
    ['no metadata', plaintext('remove', '/metadata'), 'may not change'],
    [
      'a string that holds no JSON',
      { fieldOverrider: [{ fieldPath: '/kind', json: [] }] },
      '/kind does not hold JSON',
    ],
  ])('fail by name on %s', (_what, overriders, problem) => {
    const failure = run(web(), overriders);
    expect(failure).toEqual({
      member: 'member1',
      policy: 'shop/p',
      message: expect.stringContaining(problem),
    });
    expect(failure.message).toMatch(/^OverridePolicy shop\/p fails on Deployment shop\/web for member1: /);
  });
});

test('cluster policies run first, then by closeness and by name, and only rules for the member apply', () => {
  const settings = configMap('shop', 'a', { trail: 'x' }, { labels: { app: 'web' } });
  const kind = { apiVersion: 'v1', kind: 'ConfigMap' };
  const rule = { overriders: plaintext('replace', '/data/trail', 'y') };
  const policies = [
    overridePolicy('shop', 'by-name', [{ ...kind, name: 'a' }], rule),
    overridePolicy('shop', 'by-label', [{ ...kind, labelSelector: { matchLabels: { app: 'web' } } }], rule),
    overridePolicy('shop', 'z-kind', [kind], {
      ...rule,
      targetCluster: { labelSelector: { matchLabels: { tier: 'gold' } } },
    }),
    { ...overridePolicy('shop', 'older-form', []), spec: rule },
    overridePolicy(undefined, 'cluster', [{ ...kind, name: 'a' }], rule),
    overridePolicy('shop', 'other-member', [kind], { ...rule, targetCluster: { clusterNames: ['member2'] } }),
    overridePolicy('other', 'other-namespace', [], rule),
  ];
  expect(override(settings, overridesFor(settings, policies), member).applied).toEqual([
    'cluster',
    'shop/older-form',
    'shop/z-kind',
    'shop/by-label',
    'shop/by-name',
  ]);
});
