import { describe, expect, it } from 'vitest';
import {
  configMap,
  defineWidget,
  failureOf,
  inNewNamespace,
  kubectl,
  namesOf,
  connect,
} from '../../test/support/kube-cluster.ts';
import { answer, frontProxy } from '../../test/support/kube-servers.ts';
import {
  ConfigMap,
  Deployment,
  isConflict,
  isNotFound,
  kindOf,
  Namespace,
  ServiceAccount,
  typeMeta,
} from './index.ts';

const web = { name: 'web' };

function deployment(spec = {}) {
  const labels = { app: 'web' };
  const containers = ['app', 'sidecar'].map((name) => ({ name, image: 'first' }));
  return {
    ...typeMeta(Deployment),
    metadata: web,
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers } },
      ...spec,
    },
  };
}

async function withConfigMaps(names) {
  const setting = await inNewNamespace();
  await Promise.all(names.map((name) => setting.client.create(configMap(name, { a: '1' }))));
  return setting;
}

describe('single objects', () => {
  it('creates, reads, replaces and deletes an object in the default namespace', async () => {
    const { client, namespace } = await inNewNamespace();
    const created = await client.create(configMap('web', { a: '1' }));
    expect(created.metadata.namespace).toBe(namespace);
    await client.update({ ...created, data: { a: '2' } });
    expect((await client.get(ConfigMap, web)).data).toEqual({ a: '2' });
    expect([await client.delete(ConfigMap, web), await client.delete(ConfigMap, web)]).toEqual([true, false]);
    expect(await client.find(ConfigMap, web)).toBeUndefined();
  });

  it('takes an empty namespace for the default one', async () => {
    const { client, namespace } = await inNewNamespace();
    expect((await client.create(configMap('web', {}, { namespace: '' }))).metadata.namespace).toBe(namespace);
  });

  it('ignores the namespace of a cluster-scoped object', async () => {
    const { client, namespace } = await inNewNamespace();
    expect((await client.get(Namespace, { name: namespace, namespace: 'other' })).kind).toBe('Namespace');
  });

  it('names the step, the object and the cluster in an error', async () => {
    const { client, namespace } = await inNewNamespace();
    const error = await failureOf(client.get(ConfigMap, web));
    expect(isNotFound(error)).toBe(true);
    expect(error.message).toBe(`Cannot get ConfigMap ${namespace}/web on test: configmaps "web" not found`);
  });

  it('gives a conflict for a second creation, a stale update and a failed precondition', async () => {
    const { client } = await inNewNamespace();
    const created = await client.create(configMap('web'));
    await client.update({ ...created, data: { a: '1' } });
    const errors = await Promise.all([
      failureOf(client.create(configMap('web'))),
      failureOf(client.update(created)),
      failureOf(client.delete(ConfigMap, web, { preconditions: { uid: 'other' } })),
    ]);
    expect(errors.filter(isConflict).map(({ reason }) => reason)).toEqual([
      'AlreadyExists',
      'Conflict',
      'Conflict',
    ]);
  });

  it.each(['', '.', '..', 'a/..', '%2e%2e'])(
    'never lets the name %j reach a whole collection',
    async (name) => {
      const { client } = await withConfigMaps(['web']);
      await expect(client.delete(ConfigMap, { name })).rejects.toThrow(TypeError);
      expect(await client.find(ConfigMap, web)).toBeDefined();
    },
  );

  it('reports stored writes to listeners, and answers to the metrics hook', async () => {
    const [written, answers] = [[], []];
    const { client } = await inNewNamespace({ onResponse: (...seen) => answers.push(seen.join(' ')) });
    client.onWrite((object) => written.push(object));
    await client.create(configMap('dry'), { dryRun: true });
    await client.apply(configMap('web'));
    expect(namesOf(written)).toEqual(['web']);
    expect(answers.slice(-2)).toEqual(['POST 201', 'PATCH 201']);
  });
});

describe('objects stay wire JSON', () => {
  it('keeps unknown fields, and integers above 2^53 exact, through every call', async () => {
    const { client, namespace } = await inNewNamespace();
    const { Widget, group } = await defineWidget(client);
    const spec = { large: 2n ** 63n - 1n, list: [-(2n ** 53n) - 1n, 1], at: '2001-01-01T00:00:00Z' };
    await client.update(await client.apply({ ...typeMeta(Widget), metadata: web, spec }));
    expect((await client.get(Widget, web)).spec).toEqual(spec);
    expect((await client.list(Widget)).items[0].spec).toEqual(spec);
    const stored = await kubectl(['get', '--raw', `/apis/${group}/v1/namespaces/${namespace}/widgets/web`]);
    expect(stored).toContain('9223372036854775807');
  });

  it.each([
    ['networking.k8s.io/v1', 'NetworkPolicy', { ingress: [{ from: [{ ipBlock: { cidr: '10.0.0.0/8' } }] }] }],
    ['v1', 'LimitRange', { limits: [{ type: 'Container', default: { cpu: '250m' } }] }],
  ])('keeps the fields of a %s %s that are reserved words', async (apiVersion, kind, spec) => {
    const { client } = await inNewNamespace();
    await client.update(await client.create({ apiVersion, kind, metadata: web, spec }));
    expect((await client.get(kindOf(apiVersion, kind), web)).spec).toMatchObject(spec);
  });

  it('keeps text that YAML would read otherwise, although apply is declared as YAML', async () => {
    const { client } = await inNewNamespace();
    const data = { breaks: 'a\u0085b\u2028 c', controls: '\0\x7F\x9F\uFFFF', emoji: '😀', on: 'on' };
    expect((await client.apply(configMap('web', data))).data).toEqual(data);
  });

  it('has the server refuse an unknown field when validation is strict', async () => {
    const { client } = await inNewNamespace();
    const creation = client.create({ ...configMap('web'), dta: {} }, { fieldValidation: 'Strict' });
    await expect(creation).rejects.toThrow('unknown field "dta"');
  });
});

describe('lists', () => {
  it('joins pages into one snapshot, and gives each item its kind', async () => {
    const { client, namespace } = await withConfigMaps(['a', 'b', 'c', 'd', 'e']);
    const pages = [];
    for await (const page of client.pages(ConfigMap, { namespace, pageSize: 2 })) {
      pages.push(namesOf(page.items));
      await client.create(configMap(`later-${pages.length}`));
    }
    expect(pages).toEqual([['a', 'b'], ['c', 'd'], ['e']]);
    const { items } = await client.list(ConfigMap, { namespace, pageSize: 3 });
    expect(items).toMatchObject(Array.from({ length: 8 }, () => typeMeta(ConfigMap)));
  });

  it.each([
    [1, ['a', 'b', 'c']],
    [Infinity, 410],
  ])(
    'starts over when a continue token expires, and gives up in the end (%d times)',
    async (times, outcome) => {
      const { namespace } = await withConfigMaps(['a', 'b', 'c']);
      let left = times;
      const { config } = await frontProxy((request, response) => {
        if (!request.url.includes('continue=') || left-- <= 0) return true;
        answer(response, { kind: 'Status', code: 410, reason: 'Expired' }, 410);
      });
      const listing = connect(config).list(ConfigMap, { namespace, pageSize: 2 });
      expect(
        await listing.then(
          ({ items }) => namesOf(items),
          ({ code }) => code,
        ),
      ).toEqual(outcome);
    },
  );

  it('selects by field, across namespaces', async () => {
    const { client, namespace } = await withConfigMaps(['a', 'b']);
    const fields = `metadata.namespace=${namespace},metadata.name!=a`;
    expect(namesOf((await connect().list(ConfigMap, { fields })).items)).toEqual(['b']);
    expect((await client.list(ConfigMap, { namespace, fields: 'metadata.name=none' })).items).toEqual([]);
  });

  it('can ask for metadata alone', async () => {
    const { client, namespace } = await withConfigMaps(['a']);
    const { items } = await client.list(ConfigMap, { namespace, metadataOnly: true });
    expect(items).toEqual([{ ...typeMeta(ConfigMap), metadata: expect.objectContaining({ name: 'a' }) }]);
  });
});

describe('server-side apply', () => {
  it('resets a field that is dropped, so that replicas falls to 1', async () => {
    const { client } = await inNewNamespace();
    expect((await client.apply(deployment({ replicas: 5 }))).spec.replicas).toBe(5);
    expect((await client.apply(deployment())).spec.replicas).toBe(1);
  });

  it("gives a one-line conflict over another manager's fields, unless forced", async () => {
    const { client } = await inNewNamespace();
    await client.apply(configMap('web', { a: '1', b: '1', kept: '1' }), { fieldManager: 'other' });
    const ours = configMap('web', { a: '2', b: '2' });
    expect(await failureOf(client.apply(ours))).toMatchObject({
      code: 409,
      message: expect.stringMatching(/^.+$/),
    });
    expect((await client.apply(ours, { force: true })).data).toEqual({ a: '2', b: '2', kept: '1' });
  });

  it('only creates when the resourceVersion is "1"', async () => {
    const { client } = await inNewNamespace();
    const createOnly = (data) =>
      client.apply(configMap('web', data, { resourceVersion: '1' }), { force: true });
    expect((await createOnly({ a: '1' })).data).toEqual({ a: '1' });
    await expect(createOnly({ a: '2' })).rejects.toMatchObject({ code: 409 });
  });

  it('never creates when a uid is given, nor touches a namesake', async () => {
    const { client } = await inNewNamespace();
    const { uid } = (await client.apply(configMap('web'))).metadata;
    const updateOnly = () => client.apply(configMap('web', { a: '1' }, { uid }), { force: true });
    expect((await updateOnly()).data).toEqual({ a: '1' });
    await client.delete(ConfigMap, web);
    await expect(updateOnly()).rejects.toMatchObject({ code: 409 });
    await client.create(configMap('web'));
    await expect(updateOnly()).rejects.toMatchObject({ code: 422 });
  });
});

describe('patches', () => {
  const change = { spec: { template: { spec: { containers: [{ name: 'app', image: 'second' }] } } } };
  const operations = [{ op: 'replace', path: '/spec/template/spec/containers/1/image', value: 'second' }];

  it.each([
    ['a merge patch replaces a list', change, {}, ['second']],
    ['a strategic patch merges a list by key', change, { type: 'strategic' }, ['second', 'first']],
    ['a JSON patch changes one place', operations, {}, ['first', 'second']],
  ])('%s', async (_behaviour, patch, options, images) => {
    const { client } = await inNewNamespace();
    await client.create(deployment());
    const { spec } = await client.patch(Deployment, web, patch, options);
    expect(spec.template.spec.containers.map(({ image }) => image)).toEqual(images);
  });
});

describe('subresources', () => {
  it('writes status and scale, and reads scale', async () => {
    const { client } = await inNewNamespace();
    await client.create(deployment());
    await client.apply(
      { ...typeMeta(Deployment), metadata: web, status: { replicas: 2 } },
      { subresource: 'status' },
    );
    await client.patch(Deployment, web, { spec: { replicas: 4 } }, { subresource: 'scale' });
    const scale = await client.get(Deployment, web, { subresource: 'scale' });
    expect(scale).toMatchObject({ kind: 'Scale', spec: { replicas: 4 }, status: { replicas: 2 } });
  });

  it('posts to one that acts', async () => {
    const { client } = await inNewNamespace();
    await client.create({ ...typeMeta(ServiceAccount), metadata: web });
    expect((await client.post(ServiceAccount, web, 'token', { spec: {} })).status.token).toMatch(/^ey/);
  });
});

describe('dry run', () => {
  it('shows what each write would give, and stores nothing, not even a deletion', async () => {
    const { client, namespace } = await inNewNamespace();
    const stored = await client.create(configMap('web', { a: '1' }));
    const [data, options] = [{ a: '2' }, { dryRun: true, force: true }];
    const results = [
      await client.create(configMap('new', data), options),
      await client.update({ ...stored, data }, options),
      await client.apply(configMap('web', data), options),
      await client.patch(ConfigMap, web, { data }, options),
    ];
    expect(results.map((result) => result.data)).toEqual([data, data, data, data]);
    expect(await client.delete(ConfigMap, web, options)).toBe(true);
    expect((await client.list(ConfigMap, { namespace })).items).toEqual([stored]);
  });
});
