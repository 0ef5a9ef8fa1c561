import semver, { type SemVer } from 'semver';
import { parseScaled } from '../../kube/quantity.ts';
import { ordering, succeeds, type Library } from './library.ts';
import { compare } from './values.ts';

const UNIT = 10n ** 9n;

class Quantity {
  /** Billionths, which is as fine as Kubernetes counts. */
  readonly nanos: bigint;

  constructor(nanos: bigint) {
    this.nanos = nanos;
  }

  get isInteger(): boolean {
    return this.nanos % UNIT === 0n && BigInt.asIntN(64, this.nanos / UNIT) === this.nanos / UNIT;
  }

  toString(): string {
    return `${this.nanos}n`;
  }
}

const quantity = (text: string): Quantity => new Quantity(parseScaled(text, 9));

export const QUANTITIES: Library = {
  types: { Quantity },
  functions: {
    'quantity(string): Quantity': quantity,
    'isQuantity(string): bool': succeeds(quantity),
    'sign(Quantity): int': ({ nanos }: Quantity) => BigInt(compare(nanos, 0n)),
    'Quantity.sign(): int': ({ nanos }: Quantity) => BigInt(compare(nanos, 0n)),
    'Quantity.isInteger(): bool': ({ isInteger }: Quantity) => isInteger,
    'Quantity.asInteger(): int'({ isInteger, nanos }: Quantity) {
      if (!isInteger) throw new RangeError('cannot convert value to integer');
      return nanos / UNIT;
    },
    'Quantity.asApproximateFloat(): double': ({ nanos }: Quantity) => Number(`${nanos}e-9`),
    'Quantity.add(Quantity): Quantity': (left: Quantity, right: Quantity) =>
      new Quantity(left.nanos + right.nanos),
    'Quantity.sub(Quantity): Quantity': (left: Quantity, right: Quantity) =>
      new Quantity(left.nanos - right.nanos),
    'Quantity.add(int): Quantity': ({ nanos }: Quantity, count: bigint) => new Quantity(nanos + count * UNIT),
    'Quantity.sub(int): Quantity': ({ nanos }: Quantity, count: bigint) => new Quantity(nanos - count * UNIT),
    ...ordering<Quantity>('Quantity', (left, right) => compare(left.nanos, right.nanos)),
  },
};

/** Normalising drops a `v` and leading zeros, and fills in a missing minor or patch number. */
function version(text: string, normalise = false): SemVer {
  const [, major, minor = '0', patch = '0', rest = ''] =
    /^v?(\d+)(?:\.(\d+)(?:\.(\d+)(.*))?)?$/.exec(text) ?? [];
  const plain = normalise ? `${[major, minor, patch].map(Number).join('.')}${rest}` : text;
  const parsed = /^\d\S*$/.test(plain) ? semver.parse(plain) : null;
  if (!parsed) throw new TypeError(`${JSON.stringify(text)} is not a semantic version`);
  return parsed;
}

export const VERSIONS: Library = {
  types: { Semver: semver.SemVer },
  functions: {
    'semver(string): Semver': (text: string) => version(text),
    'semver(string, bool): Semver': version,
    'isSemver(string): bool': succeeds((text: string) => version(text)),
    'isSemver(string, bool): bool': succeeds(version),
    'Semver.major(): int': ({ major }: SemVer) => BigInt(major),
    'Semver.minor(): int': ({ minor }: SemVer) => BigInt(minor),
    'Semver.patch(): int': ({ patch }: SemVer) => BigInt(patch),
    ...ordering<SemVer>('Semver', semver.compare),
  },
};
