import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { inNewNamespace } from '../../test/support/kube-cluster.ts';
import { formatQuantity, parseQuantity } from './index.ts';

describe('quantities', () => {
  it.each([
    ['250m', 250n],
    ['1.5Gi', 1_610_612_736_000n],
    ['1E', 10n ** 21n],
    ['1E3', 1_000_000n],
    ['-.5', -500n],
    ['1n', 1n],
    [0.1, 100n],
  ])('reads %s as %d thousandths', (quantity, thousandths) => {
    expect(parseQuantity(quantity)).toBe(thousandths);
  });

  it.each(['', '.', 'Mi', '1K', '1ki', '1 Gi', '1e', '1e9999', '1.2.3', NaN])('refuses %j', (quantity) => {
    expect(() => parseQuantity(quantity)).toThrow('is not a quantity');
  });

  it('agrees with the API server on the worth of any spelling', async () => {
    const suffix = fc.constantFrom(...'n u m k M G T Ki Mi Gi Ti e2 E-2 e+1'.split(' '), '');
    const spelling = fc.tuple(fc.stringMatching(/^\+?(\d{1,3}(\.\d{0,5})?|\.\d{1,5})$/), suffix);
    const quantities = fc.sample(spelling, { seed: 1, numRuns: 300 }).map((parts) => parts.join(''));
    const hard = Object.fromEntries(
      quantities.map((quantity, index) => [`example.test/r${index}`, quantity]),
    );
    const { client } = await inNewNamespace();
    const limits = [{ type: 'example.test/any', max: hard }];
    const object = { apiVersion: 'v1', kind: 'LimitRange', metadata: { name: 'a' }, spec: { limits } };
    const { max } = (await client.create(object, { dryRun: true })).spec.limits[0];
    expect(Object.keys(hard).map((name) => parseQuantity(max[name]))).toEqual(quantities.map(parseQuantity));
  });

  it('reads back exactly what it writes', () => {
    const amount = fc.tuple(
      fc.bigInt(-9999n, 9999n),
      fc.constantFrom(1n, 1000n, 1_024_000n, 1000n * 2n ** 70n),
    );
    fc.assert(
      fc.property(amount, fc.boolean(), ([count, unit], binary) => {
        expect(parseQuantity(formatQuantity(count * unit, { binary }))).toBe(count * unit);
      }),
      { seed: 2 },
    );
  });

  it('writes the largest binary suffix that fits, if asked', () => {
    const written = ['1536Mi', '2048Mi', '0'].map((text) =>
      formatQuantity(parseQuantity(text), { binary: true }),
    );
    expect(written).toEqual(['1536Mi', '2Gi', '0']);
  });
});
