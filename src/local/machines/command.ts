import { spawn } from 'node:child_process';
import { open } from 'node:fs/promises';
import { messageOf } from '../../kube/errors.ts';

export interface CommandOptions {
  /** Text for its standard input, or a file to read that from. */
  input?: string | { file: string };
  signal?: AbortSignal | undefined;
}

const LIMIT_MS = 10 * 60_000;

/** Runs a program to its end and gives its output. A failure says "Cannot `what`", with the program's last words. */
export async function runCommand(
  what: string,
  [program = '', ...args]: string[],
  { input = '', signal }: CommandOptions = {},
): Promise<string> {
  const file = typeof input === 'string' ? undefined : await open(input.file);
  const output = { stdout: '', stderr: '' };
  try {
    const child = spawn(program, args, {
      stdio: [file?.fd ?? 'pipe', 'pipe', 'pipe'],
      timeout: LIMIT_MS,
      killSignal: 'SIGKILL',
      signal,
    });
    child.stdout?.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
    child.stderr?.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
    // A program may end before it has read its input, and its status then says more than the broken pipe.
    child.stdin?.on('error', () => child.stdin?.destroy()).end(input);
    const status = await new Promise((resolve, reject) => {
      child.once('error', reject).once('close', (code, killedBy) => resolve(code ?? killedBy));
    });
    if (status === 0) return output.stdout;
    throw new Error(
      output.stderr.trim().split('\n').slice(-3).join(' ') || `it ended with ${String(status)}`,
    );
  } catch (cause) {
    signal?.throwIfAborted();
    throw new Error(`Cannot ${what}: ${messageOf(cause)}`, { cause });
  } finally {
    await file?.close();
  }
}

/** Makes any text one word of a shell script. */
export function quote(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
