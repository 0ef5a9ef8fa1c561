/** Types and functions that are added to CEL. */
export interface Library {
  /** By their names in signatures. Two values of a type are equal if their `toString()` is. */
  types?: Record<string, new (...args: never[]) => object>;
  /** By signature. For `a.b.c(...)`, where `a.b` is a namespace and no value, the name is `a_b_c`. */
  functions: Record<string, (...args: never[]) => unknown>;
}

/** Makes `isX(string)` of the parser behind `x(string)`. */
export function succeeds<Args extends unknown[]>(
  parse: (...args: Args) => unknown,
): (...args: Args) => boolean {
  return (...args) => {
    try {
      parse(...args);
      return true;
    } catch {
      return false;
    }
  };
}

/** `compareTo`, `isLessThan` and `isGreaterThan` for a type. */
export function ordering<T>(type: string, order: (left: T, right: T) => number): Library['functions'] {
  return {
    [`${type}.compareTo(${type}): int`]: (left: T, right: T) => BigInt(order(left, right)),
    [`${type}.isLessThan(${type}): bool`]: (left: T, right: T) => order(left, right) < 0,
    [`${type}.isGreaterThan(${type}): bool`]: (left: T, right: T) => order(left, right) > 0,
  };
}
