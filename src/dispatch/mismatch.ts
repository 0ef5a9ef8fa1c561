import { requirementsOf, satisfies, type LabelSelector } from '../kube/selectors.ts';

/** One requirement of a selector that labels do not meet. */
export interface LabelMismatch {
  /** `env=prod`, or `no label env`. */
  wanted: string;
  found: string;
  /** The key or the value is one slip of the hand from what is wanted. */
  isSlip: boolean;
}

export function labelMismatches(
  selector: LabelSelector,
  labels: Record<string, string> = {},
): LabelMismatch[] {
  return requirementsOf(selector).flatMap((requirement) => {
    const { key, operator, values = [] } = requirement;
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (satisfies(requirement, value)) return [];
    const wanted = {
      In: values.map((each) => `${key}=${each}`).join(' or '),
      NotIn: `${key} other than ${values.join(' or ')}`,
      Exists: `a label ${key}`,
    }[operator];
    const lookalike = Object.keys(labels).find((other) => isNearMiss(other, key));
    const absent = `no label ${key}${lookalike ? `, only ${lookalike}=${labels[lookalike]}` : ''}`;
    return {
      wanted: wanted ?? `no label ${key}`,
      found: value === undefined ? absent : `${key}=${value}`,
      isSlip:
        value === undefined
          ? lookalike !== undefined
          : operator === 'In' && values.some((each) => isNearMiss(each, value)),
    };
  });
}

/** Whether two names differ by one slip of the hand: case, or a letter that is added, lost, changed or swapped. */
export function isNearMiss(left: string, right: string): boolean {
  if (left === right) return false;
  const [one, other] = [left.toLowerCase(), right.toLowerCase()];
  let start = 0;
  while (start < one.length && one[start] === other[start]) start++;
  const [rest, otherRest] = [one.slice(start), other.slice(start)];
  const swapped = `${rest[1] ?? ''}${rest[0] ?? ''}${rest.slice(2)}`;
  return [rest.slice(1), swapped].includes(otherRest) || [rest, rest.slice(1)].includes(otherRest.slice(1));
}
