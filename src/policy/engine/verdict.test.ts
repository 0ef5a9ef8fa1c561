import * as fc from 'fast-check';
import { applyPatch } from 'rfc6902';
import { describe, expect, test } from 'vitest';
import { compileGroup, groupEvaluator } from './group.ts';
import { failure } from './protocol.ts';
import { responseOf, underTerms } from './response.ts';
import { patchBetween, verdictOf } from './verdict.ts';

test('a patch turns the object into its mutation', () => {
  const key = fc.constantFrom('a', 'b', 'a/b', '~', '~1', '', '0');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, 1, 2, 'x', true),
      fc.array(tie('value'), { maxLength: 4 }),
      fc.dictionary(key, tie('value'), { noNullPrototype: true }),
    ),
  }));
  fc.assert(
    fc.property(value, value, (from, to) => {
      const patched = structuredClone({ root: from });
      expect(applyPatch(patched, patchBetween({ root: from }, { root: to })).filter(Boolean)).toEqual([]);
      expect(patched.root).toEqual(to);
    }),
    { seed: 7, numRuns: 1000 },
  );
});

test('a mutation that changes nothing is no patch, and a large integer stays exact', () => {
  const original = { a: 1, big: 2n ** 60n };
  expect(
    verdictOf({ accepted: true, mutated_object: { big: 2n ** 60n, a: 1 } }, 'u', {}, original).patch,
  ).toBeUndefined();
  const { patch } = verdictOf(
    { accepted: true, mutated_object: { ...original, a: 2n ** 60n + 1n } },
    'u',
    {},
    original,
  );
  expect(Buffer.from(patch, 'base64').toString()).toBe(
    '[{"op":"replace","path":"/a","value":1152921504606846977}]',
  );
});

test('an answer that is not plainly yes admits nothing', () => {
  expect(() => verdictOf({ accepted: 'true' }, 'u', {}, {})).toThrow('did not say');
  expect(verdictOf({ accepted: false, mutated_object: { a: 1 } }, 'u', {}, {}).patch).toBeUndefined();
});

test("a policy's message replaces its module's, but not the reason for a failure", () => {
  const terms = { allowedToMutate: false, message: 'See the wiki' };
  expect(
    responseOf(underTerms({ uid: 'u', allowed: false, message: 'no', code: 403 }, 'p', terms)).status,
  ).toEqual({
    message: 'See the wiki',
    code: 403,
    details: { causes: [{ message: 'no' }] },
  });
  expect(responseOf(underTerms(failure('u', 'crashed'), 'p', terms)).status).toEqual({
    message: 'crashed',
    code: 500,
  });
});

describe('a group', () => {
  const VERDICTS = {
    yes: { uid: 'u', allowed: true, warnings: ['careful'] },
    no: { uid: 'u', allowed: false, message: 'no' },
    broken: failure('u', 'crashed'),
    mutates: { uid: 'u', allowed: true, patch: 'W10=' },
  };
  async function judge(expression) {
    const asked = [];
    const members = new Map(
      Object.entries(VERDICTS).map(([name, verdict]) => [name, async () => asked.push(name) && verdict]),
    );
    const evaluate = groupEvaluator(compileGroup(expression, [...members.keys()]), members);
    return { ...(await evaluate({ type: 'review', body: '{"request":{"uid":"u"}}' })), asked };
  }

  test.each([
    ['yes() || no()', true, ['yes']],
    ['no() && yes()', false, ['no']],
    ['no() || (yes() && !no())', true, ['no', 'yes']],
    ['yes() != no() && true', true, ['yes', 'no']],
    ['mutates()', false, ['mutates']],
    ['broken() || yes()', true, ['broken', 'yes']],
    ['!(broken() && no())', true, ['broken', 'no']],
    ['!broken()', false, ['broken']],
    ['broken() == broken()', false, ['broken']],
    ['true', true, []],
  ])('%s is %s, and asks only %j', async (expression, allowed, asked) => {
    expect(await judge(expression)).toMatchObject({ uid: 'u', allowed, asked });
  });

  test('names the members that refused, and passes on warnings', async () => {
    expect(await judge('yes() && (no() || mutates())')).toMatchObject({
      warnings: ['careful'],
      causes: [
        { field: 'spec.policies.no', message: 'no' },
        { field: 'spec.policies.mutates', message: expect.stringContaining('mutation') },
      ],
    });
  });

  test.each(['other()', 'yes', 'yes(1)', '1 < 2', 'yes() ||'])('refuses the expression %s', (expression) => {
    expect(() => compileGroup(expression, ['yes'])).toThrow('The expression is not valid');
  });
});
