import { Processes } from '../processes.ts';
import { machinesIn } from './machine.ts';
import { requireRoot } from './needs.ts';

/** Ends every process of the sandbox, and removes the cgroups also of machines that have crashed. */
export function stopEverything(home: string, how: { gently: boolean }): Promise<void> {
  return stopProcesses(home, () => true, how);
}

/** The chosen machines first, and then the chosen others, which carry their traffic. */
export async function stopProcesses(
  home: string,
  isChosen: (name: string) => boolean,
  { gently }: { gently: boolean },
): Promise<void> {
  requireRoot();
  const machines = machinesIn(home).filter(({ name }) => isChosen(name));
  await Promise.all(machines.map((machine) => (gently ? machine.shutDown() : machine.powerOff())));
  const processes = new Processes(home);
  const names = processes.list().map(({ name }) => name);
  await Promise.all(names.filter(isChosen).map((name) => processes.stop(name)));
}
