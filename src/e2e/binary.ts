import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { DetailedError, messageOf } from '../kube/errors.ts';

const LINES_IN_AN_ERROR = 30;

/** As flags: `controlPlane` is `--control-plane`, and a list gives one flag for each entry. */
export function asFlags(values: object): string[] {
  return Object.entries(values).flatMap(([key, value]: [string, string | number | string[] | undefined]) => {
    const flag = key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    return [value ?? []].flat().map((entry) => `--${flag}=${entry}`);
  });
}

/** Runs a program to its end, and records each line that it prints. */
export async function runBinary(
  path: string,
  args: string[],
  signal: AbortSignal,
  record: (line: string) => void,
): Promise<void> {
  const child = spawn(path, args, { signal, stdio: ['ignore', 'pipe', 'pipe'] });
  const lines: string[] = [];
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on('line', (line) => {
      record(line);
      if (lines.push(line) > LINES_IN_AN_ERROR) lines.shift();
    });
  }
  const [status, endedBy] = (await once(child, 'close').catch((cause: unknown) => {
    signal.throwIfAborted();
    throw new Error(`Cannot run input.binaryPath: ${messageOf(cause)}`, { cause });
  })) as [number | null, string | null];
  if (status !== 0) throw new DetailedError(`${path} ${args[0]} ended with ${status ?? endedBy}`, lines);
}
