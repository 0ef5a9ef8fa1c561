import { readFile } from 'node:fs/promises';
import { pause } from '../../kube/clock.ts';
import { codeOf, messageOf } from '../../kube/errors.ts';
import { parseDocuments } from '../../kube/yaml.ts';
import type { Scope } from '../../runtime/scope.ts';

const LOOK_EVERY_MS = 500;

export type Contents = (Buffer | undefined)[];

/**
 * Calls `use` with the files' contents now, and again whenever one changes. The first failure throws, and a later
 * one leaves things as they are. The kubelet swaps a link above these files, which a watch on them would miss.
 */
export async function followFiles(
  scope: Scope,
  paths: (string | undefined)[],
  use: (contents: Contents) => void | Promise<void>,
): Promise<void> {
  const { clock, log } = scope.services;
  const read = (): Promise<Contents> =>
    Promise.all(paths.map(async (path) => (path ? readOrExplain(path) : undefined)));
  let known = await read();
  await use(known);

  scope.spawn(async (signal) => {
    let lastProblem: string | undefined;
    while (!signal.aborted) {
      try {
        const contents = await read();
        if (contents.some((content, index) => content && !known[index]?.equals(content))) {
          await use((known = contents));
        }
        lastProblem = undefined;
      } catch (error) {
        if (messageOf(error) !== lastProblem) {
          log.error(`${messageOf(error)}. What was read before stays in use`);
        }
        lastProblem = messageOf(error);
      }
      await pause(clock, LOOK_EVERY_MS, signal);
    }
  });
}

export async function readOrExplain(path: string): Promise<Buffer> {
  try {
    return await readFile(path);
  } catch (cause) {
    throw new Error(
      `Cannot read ${path}: ${codeOf(cause) === 'ENOENT' ? 'there is no such file' : messageOf(cause)}`,
      { cause },
    );
  }
}

/** The one document of a YAML or JSON file. */
export function documentIn(content: Buffer | undefined, path = ''): unknown {
  const [first, second] = content ? parseDocuments(content, path) : [];
  if (second) throw new Error(`${path}:${second.line}: expected only one document`);
  return first?.value;
}
