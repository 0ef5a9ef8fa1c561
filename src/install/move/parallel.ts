import { mapAtMost } from '../../runtime/at-most.ts';

const AT_ONCE = 8;

/**
 * After a failure, or once the signal aborts, it starts nothing more and waits for what it has started. So when a
 * move is undone, none of its writes is still on the way.
 */
export function inParallel<T, R>(
  items: readonly T[],
  run: (item: T) => Promise<R>,
  signal?: AbortSignal,
): Promise<R[]> {
  const failed = new AbortController();
  return mapAtMost(AT_ONCE, items, async (item) => {
    failed.signal.throwIfAborted();
    try {
      signal?.throwIfAborted();
      return await run(item);
    } catch (error) {
      failed.abort(error);
      throw error;
    }
  });
}
