import { beforeAll, describe, expect, test } from 'vitest';
import { admin } from '../../test/support/runtime-cluster.ts';
import { CustomResourceDefinition, typeMeta } from '../kube/index.ts';
import { conditionsSchema, defineKind, installKinds, z } from './index.ts';

const names = { group: 'schemas.example.com', version: 'v1', kind: 'Gadget', plural: 'gadgets' };

const Gadget = defineKind({
  ...names,
  scope: 'Cluster',
  shortNames: ['gdt'],
  columns: [{ name: 'Replicas', type: 'integer', jsonPath: '.spec.replicas' }],
  rules: [{ rule: "self.metadata.name != 'forbidden'", message: 'choose another name' }],
  status: z.object({ conditions: conditionsSchema }),
  spec: z
    .object({
      replicas: z.int().positive().default(1),
      nested: z.object({ depth: z.int().default(2) }).prefault({}),
      colour: z.enum(['red', 'blue']).optional(),
      literal: z.literal('v1').optional(),
      literals: z.union([z.literal(1), z.literal(2)]).optional(),
      nullable: z.string().nullable().optional(),
      record: z.record(z.string(), z.int()).optional(),
      freeRecord: z.record(z.string(), z.unknown()).optional(),
      loose: z.looseObject({ known: z.string() }).optional(),
      strict: z.strictObject({ known: z.string() }).optional(),
      anything: z.unknown().optional(),
      port: z.union([z.int(), z.string()]).describe('A number or a name').optional(),
      list: z
        .array(z.string().regex(/^[a-z]+$/))
        .max(2)
        .readonly()
        .optional(),
      bytes: z
        .base64()
        .meta({ examples: ['aGk='], deprecated: true })
        .optional(),
      time: z.iso.datetime().optional(),
      range: z
        .object({ min: z.int(), max: z.int() })
        .meta({ 'x-kubernetes-validations': [{ rule: 'self.min <= self.max', message: 'min is above max' }] })
        .optional(),
    })
    .prefault({}),
});

describe('on a real server', () => {
  beforeAll(() => installKinds(admin, [Gadget]));
  const submit = (spec, name = 'a') =>
    admin.create(
      { ...typeMeta(Gadget), metadata: { name }, spec },
      { dryRun: true, fieldValidation: 'Strict' },
    );
  const defaults = { replicas: 1, nested: { depth: 2 } };

  test('defaults are filled in at every depth, even without a spec', async () => {
    expect((await submit(undefined)).spec).toEqual(defaults);
  });

  test.each([
    { colour: 'red', literal: 'v1', literals: 2 },
    { nullable: null },
    { record: { a: 1 }, freeRecord: { a: { b: [1] } } },
    { loose: { known: 'x', extra: { deep: true } }, strict: { known: 'x' } },
    { anything: [{ a: 1 }, 'b'] },
    { port: 80 },
    { port: 'http' },
    { list: ['a', 'b'], bytes: 'aGk=', time: '2030-01-01T00:00:00Z' },
    { range: { min: 1, max: 2 } },
  ])('%j is stored as it is', async (spec) => {
    expect((await submit(spec)).spec).toEqual({ ...defaults, ...spec });
  });

  test.each([
    [{ replicas: 0 }, 'spec.replicas'],
    [{ replicas: 1.5 }, 'spec.replicas'],
    [{ colour: 'green' }, 'spec.colour'],
    [{ literal: 'v2' }, 'spec.literal'],
    [{ literals: 3 }, 'spec.literals'],
    [{ record: { a: 'x' } }, 'spec.record.a'],
    [{ loose: { extra: 1 } }, 'spec.loose.known'],
    [{ strict: { known: 'x', extra: 1 } }, 'spec.strict.extra'],
    [{ port: true }, 'spec.port'],
    [{ list: ['A'] }, 'spec.list[0]'],
    [{ list: ['a', 'b', 'c'] }, 'spec.list'],
    [{ bytes: '!' }, 'spec.bytes'],
    [{ time: 'noon' }, 'spec.time'],
    [{ range: { min: 2, max: 1 } }, 'min is above max'],
  ])('%j is refused, naming %s', async (spec, named) => {
    await expect(submit(spec)).rejects.toThrow(named);
  });

  test('a rule on the whole object sees its name', async () => {
    await expect(submit({}, 'forbidden')).rejects.toThrow('choose another name');
  });

  test('installing again changes nothing, and the CRD has its columns and status subresource', async () => {
    const read = () => admin.get(CustomResourceDefinition, Gadget.crd().metadata);
    const before = await read();
    await installKinds(admin, [Gadget]);
    expect((await read()).metadata.resourceVersion).toBe(before.metadata.resourceVersion);
    expect(before.spec.versions).toMatchObject([
      { subresources: { status: {} }, additionalPrinterColumns: [{ name: 'Replicas' }, { name: 'Age' }] },
    ]);
  });

  test('a kind whose name is taken fails to install, and says why', async () => {
    const Clash = defineKind({ ...names, plural: 'clashes', spec: z.object({}) });
    await expect(installKinds(admin, [Clash])).rejects.toThrow(
      /clashes.schemas.example.com: .*already in use/,
    );
  });
});

describe('what a CRD cannot enforce', () => {
  const Tree = z.object({
    get children() {
      return z.array(Tree);
    },
  });
  const Chain = z.lazy(() => z.object({ next: Chain.optional() }));
  const tagged = (tag) => z.object({ tag: z.literal(tag) });

  test.each([
    ['a union of objects', z.union([tagged('a'), tagged('b')]), ': the only unions'],
    ['a union with limits', z.union([z.int().min(1), z.string()]), ': the only unions'],
    [
      'a discriminated union',
      z.discriminatedUnion('tag', [tagged('a'), tagged('b')]),
      ': a CRD cannot express a union',
    ],
    ['a refinement', z.string().refine(Boolean).optional(), ': a refinement'],
    [
      'a nested refinement',
      z.record(
        z.string(),
        tagged('a').superRefine(() => {}),
      ),
      '.*: a refinement',
    ],
    ['a transform', z.string().transform(Number), ': a refinement or transform'],
    ['a trim', z.string().trim(), ': a refinement or transform'],
    ['a fallback', z.string().catch('x'), ': a refinement or transform'],
    ['recursion by a getter', Tree, '.children[]: a CRD cannot be recursive'],
    ['recursion by z.lazy', Chain, '.next: a CRD cannot be recursive'],
    ['a tuple', z.tuple([z.int(), z.string()]), ': a CRD cannot express z.tuple()'],
    ['a nullable enum', z.enum(['on']).nullable(), ': a CRD cannot express a nullable enum'],
    ['a date', z.date(), ': a CRD cannot express z.date()'],
    ['a pattern with a flag', z.string().regex(/a/i), ": a CRD's pattern has no flags"],
    ['a second pattern', z.string().regex(/a/).regex(/b/), ': a CRD cannot express two patterns'],
    ['a limit on keys', z.record(z.string().max(3), z.int()), ": a CRD cannot limit a record's keys"],
    ['a typed catchall', tagged('a').catchall(z.int()), ': a CRD cannot mix'],
  ])('%s is rejected with its path', (_what, field, message) => {
    const kind = defineKind({ ...names, spec: z.object({ items: z.array(z.object({ field })) }) });
    expect(() => kind.crd()).toThrow(`Gadget.spec.items[].field${message}`);
  });

  test('one schema used in two places is not recursion', () => {
    const shared = tagged('a');
    const { spec } = defineKind({ ...names, spec: z.object({ left: shared, right: shared }) }).crd();
    const { left, right } = spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;
    expect([left.type, right.type]).toEqual(['object', 'object']);
  });
});
