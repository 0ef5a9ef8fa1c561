import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ADD_ON_KINDS } from '../../src/api/add-on/kinds.ts';
import * as api from '../../src/api/index.ts';
import { Namespace, parseManifests, typeMeta } from '../../src/kube/index.ts';
import { eventually } from '../../src/testing/index.ts';
import { succeeds } from '../support/cli.ts';
import { fleet, fleetkeel, kubectl, management, member1, member2, statusJson } from '../support/fleet.ts';

// Upstream's field lists and sample manifests are not ours to commit; CONTRIBUTING.md says what this folder holds.
const data = process.env.FLEETKEEL_COMPAT_DATA;
if (!data) throw new Error('Set FLEETKEEL_COMPAT_DATA to the folder of upstream data; see CONTRIBUTING.md');

const isRefused = (schema) =>
  schema['x-kubernetes-validations']?.some(({ message }) =>
    message.endsWith('is not supported by Fleetkeel yet'),
  );

/** The schema of a path such as `spec.a[].b`, or of the field above it that is refused or taken whole. */
function lookUp(schema, path) {
  for (const step of path.replaceAll('[]', '.[]').replaceAll('{}', '.{}').split('.')) {
    if (
      !schema ||
      (schema.type !== 'string' && isRefused(schema)) ||
      schema['x-kubernetes-preserve-unknown-fields']
    ) {
      return { schema, exact: false };
    }
    schema = { '[]': schema.items, '{}': schema.additionalProperties }[step] ?? schema.properties?.[step];
  }
  return { schema, exact: true };
}

const upstreamKinds = [...Object.values(api), ...ADD_ON_KINDS].filter(
  ({ apiVersion }) => !apiVersion.startsWith('fleetkeel.io/'),
);

describe.each(upstreamKinds)('$kind', (kind) => {
  const { metadata, spec } = kind.crd();
  const [version] = spec.versions;
  const [header, ...lines] = readFileSync(
    join(data, 'fields', `${metadata.name}.${version.name}.tsv`),
    'utf8',
  )
    .trim()
    .split('\n');
  const fields = lines.map((line) => line.split('\t')).filter(([path]) => path.startsWith('spec.'));

  test("has upstream's scope and short names", () => {
    expect(header).toContain(
      `# ${spec.names.kind} ${spec.scope} shortNames=${spec.names.shortNames?.join() ?? ''} `,
    );
  });

  test('has every spec field of upstream, with its type and values, or refuses it by name', () => {
    const problems = fields.flatMap(([path, type, , , values]) => {
      const { schema, exact } = lookUp(version.schema.openAPIV3Schema, path);
      if (!schema) return `${path} would be dropped`;
      if (!exact) return [];
      if (['string', 'integer', 'boolean', 'object', 'array'].includes(type) && schema.type !== type) {
        return `${path} is no ${type}`;
      }
      return (values ? values.split('|') : [])
        .filter((value) => schema.enum && !schema.enum.includes(value))
        .map((value) => `${path} lacks ${value}`);
    });
    expect(fields.length).toBeGreaterThan(3);
    expect(problems).toEqual([]);
  });
});

describe("upstream's sample manifests", () => {
  const folder = join(data, 'manifests', 'dispatch');
  const samples = readdirSync(folder).map((name) => {
    const path = join(folder, name);
    return { name, path, objects: parseManifests(readFileSync(path), path).map(({ object }) => object) };
  });

  test('apply unchanged, and land as upstream places them', async () => {
    const namespaces = new Set(
      samples.flatMap(({ objects }) => objects.flatMap(({ metadata }) => metadata.namespace ?? [])),
    );
    for (const name of namespaces) await fleet.create({ ...typeMeta(Namespace), metadata: { name } });

    await succeeds(fleetkeel(['apply', ...samples.flatMap(({ path }) => ['-f', path])]));

    const placements = async () => {
      const { workloads } = await statusJson();
      const sampled = workloads.filter(({ namespace = '' }) => !namespace.startsWith('test-'));
      const describeCopy = ({ member, state, replicas }) => [member, state, replicas?.ready].join(' ').trim();
      return Object.fromEntries(sampled.map(({ name, copies }) => [name, copies.map(describeCopy)]));
    };
    const onAll = (state) => ['member1', 'member2', 'member3'].map((member) => `${member} ${state}`);
    await eventually(placements, (found) =>
      expect(found).toEqual({
        nginx: ['member1 Ready 1', 'member2 Ready 1'],
        'guestbooks.webapp.my.domain': ['member1 Ready'],
        'guestbook-sample': ['member1 Ready'],
        'http-probe-app': onAll('Ready 2'),
        'http-probe-app-canary-member2': ['member2 Ready 1'],
        'http-probe-app-service': onAll('Ready'),
        // Nothing in the sandbox gives an Ingress an address.
        'http-probe-app-ingress': onAll('Progressing'),
      }),
    );
  });

  test('are overridden as upstream overrides them', async () => {
    const guestbook = await member1.get(
      { apiVersion: 'webapp.my.domain/v1', kind: 'Guestbook' },
      { name: 'guestbook-sample' },
    );
    const nginx = await member2.get({ apiVersion: 'apps/v1', kind: 'Deployment' }, { name: 'nginx' });
    expect(guestbook).toMatchObject({
      spec: { size: 4 },
      metadata: { annotations: { OverridePolicy: 'test' } },
    });
    expect(nginx.metadata.labels).toMatchObject({
      app: 'nginx',
      env: 'skoala-dev',
      'env-stat': 'skoala-stage',
    });
  });
});

test("upstream's sample add-on configs apply unchanged, and lose no field", async () => {
  const folder = join(data, 'manifests', 'connect');
  const samples = readdirSync(folder).flatMap((name) =>
    parseManifests(readFileSync(join(folder, name)), name).map(({ object }) => object),
  );
  for (const { metadata } of samples) {
    await management.apply({ ...typeMeta(Namespace), metadata: { name: metadata.namespace } });
  }
  await kubectl(['--context=management', 'apply', '-f', folder]);
  expect(samples.length).toBeGreaterThan(0);
  for (const sample of samples) {
    expect((await management.get(sample, sample.metadata)).spec).toEqual(sample.spec);
  }
});

test.for(readdirSync(join(data, 'manifests', 'policy')))(
  '%s applies unchanged, and loses no field',
  async (name) => {
    const path = join(data, 'manifests', 'policy', name);
    const [{ object: sample }] = parseManifests(readFileSync(path), path);
    await kubectl(['apply', '--validate=strict', '-f', path]);
    expect((await fleet.get(sample, sample.metadata)).spec).toMatchObject(sample.spec);
    // Several have the same name.
    await fleet.delete(sample, sample.metadata);
  },
);
