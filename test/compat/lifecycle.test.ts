import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { BOOTSTRAP_KINDS, CONTROL_PLANE_KINDS } from '../../src/api/kubeadm/kinds.ts';
import { CORE_KINDS } from '../../src/api/lifecycle/kinds.ts';
import { CustomResourceDefinition, parseManifests } from '../../src/kube/index.ts';
import { succeeds } from '../support/cli.ts';
import { asInput, fleetkeel, management, tryKubectl } from '../support/fleet.ts';

const data = process.env.FLEETKEEL_COMPAT_DATA;
if (!data) throw new Error('Set FLEETKEEL_COMPAT_DATA to the folder of upstream data; see CONTRIBUTING.md');

const KINDS = [...CORE_KINDS, ...BOOTSTRAP_KINDS, ...CONTROL_PLANE_KINDS];

/** The schema of a path such as `spec.a[].b`, or null below a field that is kept or refused whole. */
function lookUp(schema, path) {
  for (const step of path.replaceAll(/\[\]|\{\}/g, '.$&').split('.')) {
    if (schema?.['x-kubernetes-preserve-unknown-fields']) return null;
    const members = { '[]': schema?.items, '{}': schema?.additionalProperties };
    schema = Object.hasOwn(members, step) ? members[step] : schema?.properties?.[step];
  }
  return schema;
}

function hasType(schema, type) {
  if (type === 'int-or-string') return schema['x-kubernetes-int-or-string'] === true;
  if (type.startsWith('[]')) return schema.type === 'array' && hasType(schema.items, type.slice(2));
  if (type.startsWith('map:')) return hasType(schema.additionalProperties ?? {}, type.slice(4));
  return schema.type === (/^[A-Z]/.test(type) ? 'object' : type);
}

describe.each(KINDS)('$kind', (kind) => {
  test.each(['v1beta1', 'v1beta2'])(
    "is served at %s with upstream's names, fields, types and values",
    async (name) => {
      const { metadata, spec } = await management.get(CustomResourceDefinition, kind.crd().metadata);
      const { served, schema, subresources = {} } = spec.versions.find((version) => version.name === name);
      const [header, ...lines] = readFileSync(join(data, 'fields', `${metadata.name}.${name}.tsv`), 'utf8')
        .trim()
        .split('\n');

      const problems = lines.flatMap((line) => {
        const [path, type, , , values] = line.split('\t');
        const field = lookUp(schema.openAPIV3Schema, path);
        if (field === null) return [];
        if (!field) return `${path} would be dropped`;
        if (!hasType(field, type)) return `${path} is no ${type}`;
        return (values ? values.split('|') : [])
          .filter((value) => field.enum?.includes(value) === false)
          .map((value) => `${path} lacks ${value}`);
      });

      expect(served).toBe(true);
      expect(header).toContain(
        `# ${kind.kind} ${spec.scope} shortNames=${spec.names.shortNames?.join() ?? ''} `,
      );
      expect('scale' in subresources).toBe(header.includes('scale'));
      expect(lines.length).toBeGreaterThan(3);
      expect(problems).toEqual([]);
    },
  );
});

describe("the Azure provider's templates", () => {
  const folder = join(data, 'templates', 'azure');
  const templates = readdirSync(folder).map((name) => ({
    name,
    text: readFileSync(join(folder, name), 'utf8'),
  }));
  const using = (pattern) => templates.filter(({ text }) => pattern.test(text));
  const [classes, topologies, ignitions] = [
    /^kind: ClusterClass$/m,
    /^ {2}topology:/m,
    /format: ignition/,
  ].map(using);
  const plain = templates.filter((template) => ![...classes, ...topologies, ...ignitions].includes(template));
  const isOwn = ({ apiVersion }) =>
    /^((addons|bootstrap|controlplane)\.)?cluster\.x-k8s\.io\/v1beta/.test(apiVersion);

  async function objectsOf({ name, text }) {
    const given = [
      'CLUSTER_NAME',
      'KUBERNETES_VERSION',
      'CONTROL_PLANE_MACHINE_COUNT',
      'WORKER_MACHINE_COUNT',
    ];
    const env = Object.fromEntries(
      [...text.matchAll(/\$\{(\w+)(?::-)?\}/g)]
        .filter(([, variable]) => !given.includes(variable))
        .map(([, variable]) => [variable, variable.toLowerCase().replaceAll('_', '-')]),
    );
    const flags = ['-n', 'default', '--kubernetes-version', 'v1.34.1', '--worker-machine-count', '3'];
    const output = await succeeds(
      fleetkeel(['generate', 'cluster', 'edge', '--from', join(folder, name), ...flags], { env }),
    );
    return parseManifests(output, name)
      .map(({ object }) => object)
      .filter(isOwn);
  }

  const dryRun = (objects, ...command) =>
    tryKubectl(
      [
        '--context',
        'management',
        ...command,
        '--dry-run=server',
        '--validate=strict',
        '-o',
        'name',
        '-f',
        '-',
      ],
      asInput(...objects),
    );

  test('are all there', () => {
    expect([plain, classes, topologies, ignitions].map(({ length }) => length)).toEqual([18, 4, 3, 2]);
  });

  test.each(plain)('$name is accepted', async (template) => {
    const objects = await objectsOf(template);
    expect(objects.length).toBeGreaterThan(1);

    for (const command of [['create'], ['apply', '--server-side']]) {
      const { status, stdout, stderr } = await dryRun(objects, ...command);
      expect([status, stderr, stdout.trim().split('\n').length]).toEqual([0, '', objects.length]);
    }
  });

  test.each([
    ...classes.map((template) => ({ ...template, message: 'no matches for kind "ClusterClass"' })),
    ...topologies.map((template) => ({
      ...template,
      message: 'spec.topology (ClusterClass) is not supported',
    })),
    ...ignitions.map((template) => ({ ...template, message: '(Ignition) is not supported' })),
  ])('$name is refused by name', async (template) => {
    const { status, stderr } = await dryRun(await objectsOf(template), 'create');

    expect(status).toBe(1);
    expect(stderr).toContain(template.message);
  });
});
