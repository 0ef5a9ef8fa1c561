const QUANTITY = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3})|([numkMGTPE])|([KMGTPE])i)?$/;
const DECIMAL_EXPONENTS: Record<string, number> = {
  n: -9,
  u: -6,
  m: -3,
  k: 3,
  M: 6,
  G: 9,
  T: 12,
  P: 15,
  E: 18,
};
const BINARY_PREFIXES = ['K', 'M', 'G', 'T', 'P', 'E'];

/** A quantity in thousandths of its unit, rounded up as Kubernetes does: `250m` gives 250n, `1Ki` 1024000n. */
export function parseQuantity(quantity: string | number): bigint {
  return parseScaled(quantity, 3);
}

/** A quantity to so many decimal places, as a whole number. */
export function parseScaled(quantity: string | number, places: number): bigint {
  const [, sign, whole = '', fraction = '', exponent, decimal, binary] =
    QUANTITY.exec(String(quantity)) ?? [];
  if (whole + fraction === '') {
    throw new TypeError(`${JSON.stringify(quantity)} is not a quantity such as 250m, 2 or 512Mi`);
  }
  const power = places - fraction.length + Number(exponent ?? DECIMAL_EXPONENTS[decimal ?? ''] ?? 0);
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(BINARY_PREFIXES.indexOf(binary ?? '') + 1);
  const scale = 10n ** BigInt(Math.abs(power));
  const scaled = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  return sign === '-' ? -scaled : scaled;
}

/** Writes thousandths as an exact quantity, with the largest binary suffix that fits if `binary` is set. */
export function formatQuantity(thousandths: bigint, { binary = false } = {}): string {
  if (thousandths % 1000n !== 0n) return `${thousandths}m`;
  let amount = thousandths / 1000n;
  let suffix = '';
  for (const prefix of binary ? BINARY_PREFIXES : []) {
    if (amount === 0n || amount % 1024n !== 0n) break;
    amount /= 1024n;
    suffix = `${prefix}i`;
  }
  return `${amount}${suffix}`;
}
