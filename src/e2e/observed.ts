import type { ClusterConfig } from '../kube/config.ts';
import { withCommandLog, type Command } from './command-log.ts';
import { watchControllers, type Watchers, type WatchOptions } from './watchers.ts';

/**
 * Runs init or upgrade with its log folder being filled. The watchers start first, since it is a controller that
 * never comes up whose log is wanted most. They are stopped if it fails, and otherwise are the caller's to stop.
 */
export async function observed<T>(
  config: ClusterConfig,
  options: WatchOptions & { command: Command },
  run: (record: (message: string) => void) => Promise<T>,
): Promise<{ result: T; watchers: Watchers }> {
  const watchers = watchControllers(config, options);
  try {
    return { result: await withCommandLog(options.logFolder, options.command, run), watchers };
  } catch (error) {
    await Promise.allSettled([watchers.stop()]);
    throw error;
  }
}
