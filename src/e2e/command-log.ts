import { appendFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../kube/errors.ts';

export type Command = 'init' | 'upgrade';

/** Makes the folder, or throws an error that names the argument. */
export function makeLogFolder(folder: string, argument: string): void {
  try {
    mkdirSync(folder, { recursive: true, mode: 0o750 });
  } catch (cause) {
    throw new Error(`${argument} cannot be created: ${messageOf(cause)}`, { cause });
  }
}

/** Runs a command with its progress, and its failure, appended to `clusterctl-<command>.log`. */
export async function withCommandLog<T>(
  folder: string,
  command: Command,
  run: (record: (message: string) => void) => Promise<T>,
): Promise<T> {
  const record = (message: string): void =>
    appendFileSync(join(folder, `clusterctl-${command}.log`), `${new Date().toISOString()} ${message}\n`, {
      mode: 0o600,
    });
  record(`Starting ${command}`);
  try {
    const result = await run(record);
    record(`Finished ${command}`);
    return result;
  } catch (error) {
    record(`error: ${messageOf(error)}`);
    throw error;
  }
}
