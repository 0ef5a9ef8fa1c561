import { compareText, hashJson } from '../../kube/json.ts';

/**
 * Divides a total by weight with Webster's method: each unit in turn goes to the highest weight / (2 × share + 1).
 * So raising the total never lowers a share. A tie goes to the smaller share, then to an order drawn from `salt`,
 * so that many small workloads do not all land on the member whose name comes first.
 */
export function divide(
  total: number,
  weights: ReadonlyMap<string, number>,
  salt: string,
): Map<string, number> {
  const sum = [...weights.values()].reduce((left, right) => left + right, 0);
  const parties = [...weights]
    .map(([name, weight]) => ({
      name,
      weight,
      lot: hashJson([salt, name]),
      // No share ends below this, so starting here gives the same result in few steps, however large the total.
      share: Math.max(0, Math.floor((weight / sum) * (total - weights.size / 2)) - 1),
    }))
    .toSorted((left, right) => compareText(left.lot, right.lot));

  type Party = (typeof parties)[number];
  const claim = ({ weight, share }: Party): number => weight / (2 * share + 1);
  const stronger = (best: Party, other: Party): Party =>
    (claim(other) - claim(best) || best.share - other.share) > 0 ? other : best;

  let left = parties.length > 0 ? total - parties.reduce((given, { share }) => given + share, 0) : 0;
  for (; left > 0; left--) parties.reduce(stronger).share++;
  return new Map(parties.map(({ name, share }) => [name, share]));
}
