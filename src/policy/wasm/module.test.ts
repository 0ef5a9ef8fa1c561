import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { confine } from './confine.ts';
import { compileModule } from './module.ts';
import { customSection, encodeNumber, ModuleError, Reader, readSections, writeSections } from './sections.ts';

const MIB = 2 ** 20;
const SEEDED = { seed: 20_270_101, numRuns: 3000 };
const named = (name) => [name.length, ...Buffer.from(name)];
const section = (id, ...bytes) => ({ id, content: Buffer.from(bytes) });
const metadata = (value) =>
  section(
    0,
    ...named('io.kubewarden.metadata'),
    ...Buffer.from(typeof value === 'string' ? value : JSON.stringify(value)),
  );

/** One function that does nothing, with a table and a memory. */
function moduleOf({ entry = '__guest_call', memory = [1, 0, 1], table = [1, 0x70, 0, 1], more = [] } = {}) {
  return writeSections([
    section(1, 1, 0x60, 0, 0),
    section(2, 1, ...named('host'), ...named('call'), 0, 0),
    section(3, 1, 0),
    section(4, ...table),
    section(5, ...memory),
    section(7, 3, ...named(entry), 0, 1, ...named('memory'), 2, 0, ...named('table'), 1, 0),
    section(10, 1, 2, 0, 0x0b),
    ...more,
  ]);
}
const instanceOf = ({ module }) => new WebAssembly.Instance(module, { host: { call: () => {} } }).exports;

test('an instance cannot grow its memory past the limit, nor its table without bound', async () => {
  const { memory, table } = instanceOf(await compileModule(moduleOf(), 2 * MIB));
  memory.grow(31);
  expect(() => memory.grow(1)).toThrow(RangeError);
  expect(() => table.grow(250_000)).toThrow(RangeError);
  // A lower maximum of its own stands.
  const modest = await compileModule(moduleOf({ memory: [1, 1, 1, 2] }), 2 * MIB);
  expect(() => instanceOf(modest).memory.grow(2)).toThrow(RangeError);
});

test.each([
  [{}, 'kubewarden-wapc'],
  [{ entry: '_start' }, 'wasi'],
  [{ entry: 'opa_eval_ctx_new' }, 'rego'],
  [{ entry: 'opa_eval_ctx_new', more: [metadata({ executionMode: 'gatekeeper' })] }, 'gatekeeper'],
  [{ more: [metadata({ protocolVersion: 'v1' })] }, 'kubewarden-wapc'],
])('the mode comes from the metadata, or else from the exports: %#', async (parts, mode) => {
  expect((await compileModule(moduleOf(parts), MIB)).mode).toBe(mode);
});

test.each([
  ['an empty file', Buffer.alloc(0), 'is not WebAssembly'],
  ['a web page', Buffer.from('<!doctype html>'), 'is not WebAssembly'],
  ['a component', Buffer.from([0, 0x61, 0x73, 0x6d, 0x0d, 0, 1, 0]), 'is a component'],
  ['half a module', moduleOf().subarray(0, 45), 'is cut short'],
  ['a library', moduleOf({ entry: 'add' }), 'is no policy'],
  ['a large memory', moduleOf({ memory: [1, 0, 17] }), 'needs more than 1 MiB'],
  ['a shared memory', moduleOf({ memory: [1, 3, 1, 1] }), 'shared or 64-bit'],
  ['two memories', moduleOf({ memory: [2, 0, 1, 0, 1] }), 'more than one memory'],
  ['a large table', moduleOf({ table: [1, 0x70, 0, ...encodeNumber(9_000_000)] }), 'a table of more than'],
  ['a section twice', moduleOf({ more: [section(3, 0)] }), 'is not valid WebAssembly'],
  ['damaged metadata', moduleOf({ more: [metadata('{')] }), 'is not JSON'],
  ['a later protocol', moduleOf({ more: [metadata({ protocolVersion: 'v2' })] }), 'protocolVersion'],
  ['an unknown mode', moduleOf({ more: [metadata({ executionMode: 'constructor' })] }), 'executionMode'],
])('%s is refused', async (_what, bytes, problem) => {
  await expect(compileModule(bytes, MIB)).rejects.toThrow(problem);
});

test('numbers and sections are read back as they were written', () => {
  fc.assert(
    fc.property(
      fc.nat(2 ** 32 - 1),
      (value) => new Reader(Buffer.from(encodeNumber(value))).number() === value,
    ),
    SEEDED,
  );
  const sections = fc.array(
    fc.record({
      id: fc.nat(255),
      content: fc.uint8Array({ maxLength: 300 }).map((bytes) => Buffer.from(bytes)),
    }),
  );
  fc.assert(
    fc.property(sections, (all) => {
      expect(readSections(writeSections(all))).toEqual(all);
    }),
    { ...SEEDED, numRuns: 200 },
  );
});

test('whatever is done to a module, it is refused in our own words or else confined', async () => {
  const sound = [...moduleOf({ more: [metadata({ protocolVersion: 'v1' })] })];
  const edit = fc.tuple(
    fc.nat(sound.length),
    fc.nat(3),
    fc.array(fc.oneof(fc.nat(255), fc.constantFrom(0, 1, 2, 4, 5, 0x7f, 0x80, 0xff)), { maxLength: 6 }),
  );
  const damaged = fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) => edits.reduce((bytes, [at, gone, put]) => bytes.toSpliced(at, gone, ...put), sound));
  const replaced = fc
    .array(fc.tuple(fc.nat(sound.length - 1), fc.nat(255)), { minLength: 1, maxLength: 2 })
    .map((edits) => edits.reduce((bytes, [at, byte]) => bytes.with(at, byte), sound));
  const seen = { refused: 0, confined: 0 };
  await fc.assert(
    fc.asyncProperty(fc.oneof(damaged, replaced), async (bytes) => {
      const outcome = await compileModule(Buffer.from(bytes), MIB).catch((error) => error);
      seen[outcome instanceof Error ? 'refused' : 'confined']++;
      if (outcome instanceof Error) return outcome instanceof ModuleError;
      const imports = new Proxy({}, { get: () => new Proxy({}, { get: () => () => {} }) });
      const { memory } = new WebAssembly.Instance(outcome.module, imports).exports;
      expect(() => memory.grow(17)).toThrow(RangeError);
      return true;
    }),
    SEEDED,
  );
  expect(Math.min(seen.refused, seen.confined)).toBeGreaterThan(50);
});

test('random sections of the kinds that are read throw nothing but ModuleError', () => {
  const content = fc
    .array(fc.oneof(fc.nat(3), fc.nat(255), fc.constant(0x70)), { maxLength: 24 })
    .map((bytes) => Buffer.from(bytes));
  fc.assert(
    fc.property(
      fc.array(fc.record({ id: fc.constantFrom(0, 2, 4, 5), content }), { maxLength: 3 }),
      (sections) => {
        try {
          customSection(sections, 'name');
          return readSections(writeSections(confine(sections, MIB).sections)).every(({ id }) => id !== 0);
        } catch (error) {
          return error instanceof ModuleError;
        }
      },
    ),
    { ...SEEDED, numRuns: 20_000 },
  );
});
