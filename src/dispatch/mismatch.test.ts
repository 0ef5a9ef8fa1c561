import { expect, test } from 'vitest';
import { isNearMiss, labelMismatches } from './mismatch.ts';

test('a near miss is one slip of the hand away, and no more', () => {
  const near = ['Prod', 'prd', 'prodd', 'pord', 'prot', 'rod'];
  expect([...near, 'prod', 'pr', 'dorp', 'production'].filter((word) => isNearMiss(word, 'prod'))).toEqual(
    near,
  );
});

test.each([
  [{ matchLabels: { env: 'prod' } }, { evn: 'prod' }, 'env=prod', 'no label env, only evn=prod', true],
  [{ matchLabels: { env: 'prod' } }, { env: 'test' }, 'env=prod', 'env=test', false],
  [
    { matchExpressions: [{ key: 'env', operator: 'NotIn', values: ['a', 'b'] }] },
    { env: 'a' },
    'env other than a or b',
    'env=a',
    false,
  ],
  [{ matchExpressions: [{ key: 'gpu', operator: 'Exists' }] }, {}, 'a label gpu', 'no label gpu', false],
  [
    { matchExpressions: [{ key: 'old', operator: 'DoesNotExist' }] },
    { old: 'yes' },
    'no label old',
    'old=yes',
    false,
  ],
])('%j against %j says what is wanted and what is found', (selector, labels, wanted, found, isSlip) => {
  expect(labelMismatches(selector, labels)).toEqual([{ wanted, found, isSlip }]);
});
