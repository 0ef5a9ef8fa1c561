// What kubectl makes of unquoted text. It is near YAML 1.1, but follows Go's number syntax and has no dates or
// base 60, so neither of the library's schemas fits: their 1.1 reads `.` and `e1` as numbers, for one.

export type ScalarValue = string | number | bigint | boolean | null;

const WORDS = new Map<string, ScalarValue>([
  ...spellings(['y', 'yes', 'true', 'on'], true),
  ...spellings(['n', 'no', 'false', 'off'], false),
  ...spellings(['', '~', 'null'], null),
  ...['.nan', '.NaN', '.NAN'].map((word) => [word, NaN] as const),
  ...['.inf', '.Inf', '.INF'].flatMap((word) => [
    [word, Infinity] as const,
    [`+${word}`, Infinity] as const,
    [`-${word}`, -Infinity] as const,
  ]),
]);
const RADIX_INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+)$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

function spellings(words: string[], value: ScalarValue): [string, ScalarValue][] {
  return words
    .flatMap((word) => [word, word.toUpperCase(), word.charAt(0).toUpperCase() + word.slice(1)])
    .map((word) => [word, value]);
}

/** The value of a plain scalar. Every integer is a bigint here, so that `1` and `1.0` can be told apart. */
export function resolvePlain(text: string): ScalarValue {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(text)) return text;
  // After a leading dot, an underscore counts only between two digits.
  const digits = text.replace(text.startsWith('.') ? /(?<=\d)_(?=\d)/g : /_/g, '');
  return radixInteger(digits) ?? decimal(digits) ?? text;
}

function radixInteger(text: string): bigint | undefined {
  const [, sign, digits] = RADIX_INTEGER.exec(text) ?? [];
  if (!digits) return undefined;
  const magnitude = BigInt(digits.replace(/^0(?=\d)/, '0o'));
  const largest = sign === '-' ? 2n ** 63n : 2n ** (sign ? 63n : 64n) - 1n;
  if (magnitude > largest) return undefined;
  return sign === '-' ? -magnitude : magnitude;
}

function decimal(text: string): number | bigint | undefined {
  if (!DECIMAL.test(text) || !Number.isFinite(Number(text))) return undefined;
  return /^[-+]?\d+$/.test(text) ? BigInt(text) : Number(text);
}

/** A scalar as the key of a JSON object. kubectl gives a float the precision of 32 bits and Go's `%g` form. */
export function keyText(key: Exclude<ScalarValue, null>): string {
  if (typeof key !== 'number') return String(key);
  const shortest =
    [1, 2, 3, 4, 5, 6, 7, 8, 9]
      .map((precision) => Number(Math.fround(key).toPrecision(precision)))
      .find((candidate) => Math.fround(candidate) === Math.fround(key)) ?? key;
  const size = Math.abs(shortest);
  if (size === 0 || (size >= 1e-4 && size < 1e6)) return String(shortest);
  return shortest.toExponential().replace(/(?<=e[-+])\d$/, '0$&');
}
