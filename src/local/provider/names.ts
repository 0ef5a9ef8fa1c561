import { hashJson } from '../../kube/json.ts';
import type { ObjectName } from '../../kube/object.ts';

/** The provider's own process. */
export const PROVIDER = 'local-provider';

const LONGEST_ID = 100;

/**
 * What an object's files and processes are named after. No Kubernetes name holds an underscore, so no two objects
 * share one, and none is taken for a part of the sandbox itself.
 */
export function idOf({ namespace = '', name }: ObjectName): string {
  const plain = [namespace, name].map((part) => part.replace(/[^a-z\d.-]/g, '-')).join('_');
  if (plain === `${namespace}_${name}` && plain.length <= LONGEST_ID) return plain;
  return `${plain.slice(0, LONGEST_ID)}_${hashJson([namespace, name])}`;
}

export function processName(id: string, program: string): string {
  return `${id}@${program}`;
}

/** Whether a process or a machine is one that the provider started. */
export function isProvided(name: string): boolean {
  return name.includes('_');
}

export function providerIdOf({ namespace, name }: ObjectName): string {
  return `local://${namespace}/${name}`;
}
