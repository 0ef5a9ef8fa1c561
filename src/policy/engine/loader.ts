import type { Logger } from 'pino';
import { messageOf } from '../../kube/errors.ts';
import { parseCelSettings } from '../cel/settings.ts';
import { hostCalls, type HostServices } from '../host/host-calls.ts';
import type { Modules } from '../sources/modules.ts';
import { isCelPolicy } from '../sources/reference.ts';
import type { Entry, ModuleEntry } from './entries.ts';
import { compileGroup, groupEvaluator, type Evaluate } from './group.ts';
import type { Pool } from './pool.ts';
import type { Definition } from './protocol.ts';
import type { Program } from './thread.ts';

/** A policy that can be evaluated. */
export interface Loaded {
  evaluate: Evaluate;
  release: () => void;
}

export interface LoaderOptions {
  pool: Pool;
  modules: Modules;
  host: HostServices;
  log: Logger;
  /** For an entry that names none. */
  timeoutSeconds: number;
  /** The ids whose check of settings had to be killed. A caller that will try again passes the same set. */
  suspects?: Set<string>;
}

/** Trying the same entry again cannot help. */
export class InvalidPolicyError extends Error {
  override readonly name = 'InvalidPolicyError';
}

// Checking settings is a module's first run, in which its code is compiled.
const SHORTEST_FIRST_RUN_MS = 5000;
const LEVELS: Record<string, 'info' | 'warn' | 'error'> = { info: 'info', warning: 'warn', error: 'error' };

/** Gets an entry's modules, and has each check its settings. */
export async function loadPolicy(id: string, entry: Entry, options: LoaderOptions): Promise<Loaded> {
  if (!('policies' in entry)) return loadModule(id, entry, options);
  const condition = invalidIfThrown(() => compileGroup(entry.expression, Object.keys(entry.policies)));
  const members = new Map<string, Loaded>();
  const release = (): void => members.forEach((member) => member.release());
  for (const [name, member] of Object.entries(entry.policies)) {
    try {
      members.set(name, await loadModule(`${id}/${name}`, member, options));
    } catch (cause) {
      release();
      throw new (cause instanceof InvalidPolicyError ? InvalidPolicyError : Error)(
        `${name}: ${messageOf(cause)}`,
        { cause },
      );
    }
  }
  const evaluators = new Map([...members].map(([name, { evaluate }]) => [name, evaluate]));
  return { evaluate: groupEvaluator(condition, evaluators), release };
}

async function loadModule(id: string, entry: ModuleEntry, options: LoaderOptions): Promise<Loaded> {
  const { pool, log, host, timeoutSeconds, suspects } = options;
  const timeoutMs = (entry.timeoutEvalSeconds ?? timeoutSeconds) * 1000;
  const program: Program = {
    id: pool.nextId(),
    definition: await definitionOf(entry, options.modules),
    timeoutMs: Math.max(timeoutMs, SHORTEST_FIRST_RUN_MS),
    isSuspect: suspects?.has(id) ?? false,
    callHost: hostCalls(host, entry),
    log(level, message) {
      const name = level.toLowerCase();
      log[(Object.hasOwn(LEVELS, name) && LEVELS[name]) || 'debug']({ policy: id }, message);
    },
  };
  const release = (): void => pool.forget(program);
  const { allowed, message } = await pool.run(program, { type: 'settings' });
  if (!allowed) {
    release();
    if (program.isSuspect) suspects?.add(id);
    // A module's check may rest on a host call, or have met a busy machine.
    throw new (program.definition.type === 'cel' ? InvalidPolicyError : Error)(message);
  }
  program.timeoutMs = timeoutMs;
  return { evaluate: (task) => pool.run(program, task), release };
}

async function definitionOf(
  { module, settings, contextAwareResources }: ModuleEntry,
  modules: Modules,
): Promise<Definition> {
  if (isCelPolicy(module)) {
    return { type: 'cel', settings: invalidIfThrown(() => parseCelSettings(settings)) };
  }
  return {
    type: 'wasm',
    compiled: await modules.get(module),
    settings,
    isContextAware: contextAwareResources.length > 0,
  };
}

export function invalidIfThrown<T>(step: () => T): T {
  try {
    return step();
  } catch (cause) {
    throw new InvalidPolicyError(messageOf(cause), { cause });
  }
}
