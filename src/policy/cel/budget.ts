import type { Library } from './library.ts';
import { checkLength } from './values.ts';

const LIMIT_BYTES = 32 * 1024 * 1024;

/** Bytes, and long strings that are made from them, lie outside the heap that a worker's limit covers. So they are counted. */
export class Budget {
  #spent = 0;

  /** `rewrite` puts these around what can make such a value. */
  readonly library: Library = {
    functions: {
      'k8s_counted(A): A': (value: { length: number }) => this.#spend(value),
      'k8s_bounded(A): A': (value: { length?: number }) => {
        checkLength(value.length ?? 0);
        return value instanceof Uint8Array ? this.#spend(value) : value;
      },
    },
  };

  /** For each request. */
  reset(): void {
    this.#spent = 0;
  }

  #spend<T extends { length: number }>(value: T): T {
    this.#spent += value.length;
    if (this.#spent <= LIMIT_BYTES) return value;
    throw new RangeError(`conversions and bytes may come to at most ${LIMIT_BYTES / 2 ** 20} MiB`);
  }
}
