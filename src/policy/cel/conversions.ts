import type { Duration, UnsignedInt } from '@marcbachmann/cel-js/evaluator';
import type { Library } from './library.ts';

/** The standard conversions that the CEL library lacks. */
export const CONVERSIONS: Library = {
  functions: {
    'string(google.protobuf.Timestamp): string': (time: Date) => time.toISOString().replace(/\.?0*Z$/, 'Z'),
    'string(google.protobuf.Duration): string': ({ seconds, nanos }: Duration) =>
      `${Number(seconds) + nanos / 1e9}s`,
    'int(google.protobuf.Timestamp): int': (time: Date) => BigInt(Math.floor(time.getTime() / 1000)),
    'int(uint): int'({ value }: UnsignedInt) {
      if (BigInt.asIntN(64, value) !== value) throw new RangeError('integer overflow');
      return value;
    },
  },
};
