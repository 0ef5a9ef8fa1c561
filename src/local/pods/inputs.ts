import type { ServiceAccountTokenProjection } from 'kubernetes-types/core/v1.js';
import { compareText, valueAt } from '../../kube/json.ts';
import type { Pod } from '../../kube/kinds.ts';
import { loopbackAddressOf } from './names.ts';

export type DataKind = 'Secret' | 'ConfigMap';
export type Data = Map<string, Buffer>;

/** What a pod's environment and volumes are made of. */
export interface Inputs {
  /** Of an object in the pod's namespace. Undefined if there is none. */
  data(kind: DataKind, name: string): Promise<Data | undefined>;
  token(request: ServiceAccountTokenProjection): Promise<string>;
}

/** An input is not there. Its arrival is watched for, so trying again sooner is of no use. */
export class MissingInput extends Error {
  override readonly name = 'MissingInput';
}

interface Reference {
  name?: string | undefined;
  optional?: boolean | undefined;
}

/** The whole of an object's data, or only these keys. */
export async function dataOf(
  inputs: Inputs,
  kind: DataKind,
  { name = '', optional }: Reference,
  keys?: string[],
): Promise<Data> {
  const data = await inputs.data(kind, name);
  if (!data && !optional) throw new MissingInput(`${kind.toLowerCase()} "${name}" not found`);
  const missing = optional ? undefined : keys?.find((key) => !data?.has(key));
  if (missing !== undefined) throw new MissingInput(`${kind.toLowerCase()} "${name}" has no key ${missing}`);
  return new Map([...(data ?? [])].filter(([key]) => keys?.includes(key) ?? true));
}

/** A field of the downward API. Addresses are those that the process can bind and dial. */
export function fieldOf(pod: Pod, path: string): string {
  if (/^status\.podIPs?$/.test(path)) return loopbackAddressOf(pod);
  if (/^status\.hostIPs?$/.test(path)) return '127.0.0.1';
  const [, map, key] = /^metadata\.(labels|annotations)(?:\['(.*)'\])?$/.exec(path) ?? [];
  if (map !== 'labels' && map !== 'annotations') return textOf(valueAt(pod, ...path.split('.')));
  if (key !== undefined) return textOf(valueAt(pod.metadata, map, key));
  return Object.entries(pod.metadata[map] ?? {})
    .toSorted(([left], [right]) => compareText(left, right))
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join('\n');
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}
