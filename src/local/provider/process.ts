import { Processes } from '../processes.ts';
import { PROVIDER } from './names.ts';

/** Starts the provider unless it runs. Nothing waits for it: it takes up its work in its own time. */
export async function startProvider(home: string, command: string[]): Promise<void> {
  const processes = new Processes(home);
  if (!processes.pidOf(PROVIDER)) await processes.start(PROVIDER, [...command, `--dir=${home}`], '/');
}

/** Call it before stopping anything else, which the provider would start again or take for killed. */
export function stopProvider(home: string): Promise<void> {
  return new Processes(home).stop(PROVIDER);
}
