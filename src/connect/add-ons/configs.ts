import type {
  ClusterManagementAddOn,
  ConfigReference,
  ManagedClusterAddOn,
} from '../../api/add-on/add-on.ts';
import { compareText, sha256OfJson, without } from '../../kube/json.ts';
import { keyOf, type KubeObject, type ObjectName } from '../../kube/object.ts';
import type { ConfigKind } from './add-on.ts';

export type ConfigName = Pick<ConfigReference, 'group' | 'resource' | 'namespace' | 'name'>;

export interface Resolution {
  references: ConfigReference[];
  configs: KubeObject[];
  /** Why some reference leads to no config. With any, nothing may be deployed. */
  problems: string[];
}

export function kindNameOf({ group, resource }: Pick<ConfigName, 'group' | 'resource'>): string {
  return group ? `${resource}.${group}` : resource;
}

export function defaultsOf(definition: ClusterManagementAddOn): ConfigName[] {
  return (definition.spec.supportedConfigs ?? []).flatMap(({ defaultConfig, ...kind }) =>
    defaultConfig ? [{ ...kind, ...defaultConfig }] : [],
  );
}

/** A member's own configs replace the defaults of their kinds. Within a kind, the order is the user's. */
export function chooseConfigs(definition: ClusterManagementAddOn, addOn: ManagedClusterAddOn): ConfigName[] {
  const own = addOn.spec.configs ?? [];
  const replaced = new Set(own.map(kindNameOf));
  const all = [...defaultsOf(definition).filter((config) => !replaced.has(kindNameOf(config))), ...own];
  return [
    ...new Map(all.map((config) => [`${kindNameOf(config)} ${keyOf(config)}`, config])).values(),
  ].toSorted((left, right) =>
    compareText(`${left.group}/${left.resource}`, `${right.group}/${right.resource}`),
  );
}

/** The kinds that both the add-on's code and its ClusterManagementAddOn know. */
export function supportedKinds(definition: ClusterManagementAddOn, kinds: ConfigKind[]): ConfigKind[] {
  const listed = new Set(definition.spec.supportedConfigs?.map(kindNameOf));
  return kinds.filter((kind) => listed.has(kindNameOf(kind)));
}

export function resolveConfigs(
  names: ConfigName[],
  kinds: ConfigKind[],
  find: (kind: ConfigKind, at: ObjectName) => KubeObject | undefined,
): Resolution {
  const resolved = names.map((named) => {
    const kind = kinds.find((known) => kindNameOf(known) === kindNameOf(named));
    const at = { namespace: kind?.namespaced ? named.namespace : undefined, name: named.name };
    const config = kind && find(kind, at);
    const reference: ConfigReference = {
      ...named,
      lastObservedGeneration: config?.metadata.generation,
      desiredConfig: { namespace: named.namespace, name: named.name, specHash: config && specHashOf(config) },
    };
    return { reference, config, problem: config ? undefined : whyMissing(named, kind) };
  });
  return {
    references: resolved.map(({ reference }) => reference),
    configs: resolved.flatMap(({ config }) => config ?? []),
    problems: resolved.flatMap(({ problem }) => problem ?? []),
  };
}

function whyMissing(named: ConfigName, kind: ConfigKind | undefined): string {
  if (!kind) return `${kindNameOf(named)} is not among this add-on's supported configs`;
  if (kind.namespaced && !named.namespace) return `The ${kind.kind.kind} ${named.name} needs a namespace`;
  return `The ${kind.kind.kind} ${keyOf(named)} does not exist`;
}

function specHashOf(config: KubeObject): string {
  return sha256OfJson(without(config, ['apiVersion', 'kind', 'metadata', 'status']));
}
