import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { poll } from '../../kube/clock.ts';
import { codeOf } from '../../kube/errors.ts';
import type { Hierarchy } from './hierarchies.ts';

// On v2 a cgroup that holds processes cannot pass controllers down, so the caller's move to this leaf of their own
// cgroup, where the same limits hold, for as long as there are machines beside it.
const CALLERS = 'fleetkeel-callers';
const NEEDED = {
  1: ['cpu', 'cpuacct', 'cpuset', 'memory', 'devices', 'freezer', 'pids', 'name=systemd'],
  2: ['cpu', 'memory', 'pids'],
};
const LIMIT_MS = 60_000;

/** What the kubelet and runc need and the caller's cgroup does not have. */
export function missingControllers(hierarchies: Hierarchy[]): string[] {
  const present = hierarchies.flatMap((hierarchy) =>
    hierarchy.version === 1 ? hierarchy.controllers : controllersFrom(parentIn(hierarchy)),
  );
  return NEEDED[hierarchies[0]?.version ?? 2].filter((controller) => !present.includes(controller));
}

/** Where a cgroup of this name goes: beneath the caller's own. */
export function cgroupFolder(hierarchy: Hierarchy, name: string): string {
  return join(parentIn(hierarchy), name);
}

export async function createCgroup(hierarchy: Hierarchy, name: string): Promise<void> {
  const [parent, folder] = [parentIn(hierarchy), cgroupFolder(hierarchy, name)];
  mkdirSync(folder, { recursive: true });
  if (hierarchy.version === 2) await persist(`pass controllers down from ${parent}`, () => delegate(parent));
  // A new v1 cpuset is empty, and takes no process.
  for (const file of hierarchy.controllers.includes('cpuset') ? ['cpuset.cpus', 'cpuset.mems'] : []) {
    writeFileSync(join(folder, file), readFileSync(join(parent, file)));
  }
}

/** Kills whatever is in a cgroup and below it, and removes them all. */
export async function removeCgroup(folder: string): Promise<void> {
  await persist(`remove the cgroup ${folder}`, () => {
    const tree = treeOf(folder);
    for (const cgroup of tree) {
      for (const pid of processesIn(cgroup)) unlessGone(() => process.kill(pid, 'SIGKILL'));
      // On v1 a frozen process does not die.
      if (existsSync(join(cgroup, 'freezer.state'))) writeFileSync(join(cgroup, 'freezer.state'), 'THAWED');
    }
    for (const cgroup of tree.toReversed()) rmdirSync(cgroup);
  });
  await persist(`restore the cgroup ${dirname(folder)}`, () => undelegate(dirname(folder)));
}

function parentIn({ own }: Hierarchy): string {
  return basename(own) === CALLERS ? dirname(own) : own;
}

/** What the root cgroup passes down is a setting of the whole host, and is taken as it is. */
function controllersFrom(parent: string): string[] {
  return words(parent, isRoot(parent) ? 'cgroup.subtree_control' : 'cgroup.controllers');
}

function isRoot(cgroup: string): boolean {
  return !existsSync(join(cgroup, 'cgroup.type'));
}

function delegate(parent: string): void {
  if (isRoot(parent)) return;
  if (processesIn(parent).length > 0) {
    mkdirSync(join(parent, CALLERS), { recursive: true });
    moveProcesses(parent, join(parent, CALLERS));
  }
  const wanted = words(parent, 'cgroup.controllers').filter((name) =>
    [...NEEDED[2], 'cpuset', 'io'].includes(name),
  );
  writeFileSync(join(parent, 'cgroup.subtree_control'), wanted.map((name) => `+${name}`).join(' '));
}

function undelegate(parent: string): void {
  const callers = join(parent, CALLERS);
  if (!existsSync(callers) || childrenOf(parent).length > 1) return;
  const enabled = words(parent, 'cgroup.subtree_control');
  writeFileSync(join(parent, 'cgroup.subtree_control'), enabled.map((name) => `-${name}`).join(' '));
  moveProcesses(callers, parent);
  rmdirSync(callers);
}

function moveProcesses(from: string, to: string): void {
  for (const pid of processesIn(from)) unlessGone(() => writeFileSync(join(to, 'cgroup.procs'), String(pid)));
}

/** Processes fork, and cgroups come and go, while a step looks at them. */
async function persist(what: string, step: () => void): Promise<void> {
  let cause: unknown;
  function attempt(): Promise<boolean> {
    try {
      step();
      return Promise.resolve(true);
    } catch (error) {
      if (!['EBUSY', 'ENOENT', 'ENODEV'].includes(codeOf(error) ?? '')) throw error;
      cause = error;
      return Promise.resolve(false);
    }
  }
  if (await poll(attempt, { timeoutMs: LIMIT_MS })) return;
  throw new Error(`Cannot ${what}: it is still busy after ${LIMIT_MS / 1000} s; try again`, { cause });
}

function unlessGone(action: () => void): void {
  try {
    action();
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
  }
}

/** Parents before their children. */
function treeOf(folder: string): string[] {
  return existsSync(folder) ? [folder, ...childrenOf(folder).flatMap(treeOf)] : [];
}

function childrenOf(folder: string): string[] {
  const entries = readdirSync(folder, { withFileTypes: true });
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name));
}

/** One that is outside our PID namespace is listed as 0, which as a target would mean ourselves. */
function processesIn(cgroup: string): number[] {
  return words(cgroup, 'cgroup.procs')
    .map(Number)
    .filter((pid) => pid > 0);
}

function words(cgroup: string, file: string): string[] {
  return readFileSync(join(cgroup, file), 'utf8').split(/\s+/).filter(Boolean);
}
