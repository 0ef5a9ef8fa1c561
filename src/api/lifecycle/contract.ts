import { compareText, isRecord, valueAt } from '../../kube/json.ts';
import { groupOf, type Kind, type KubeObject } from '../../kube/object.ts';
import type { FailureDomain } from './cluster.ts';
import type { Endpoint, Reference } from './fields.ts';
import { ANNOTATIONS, CORE_GROUP } from './keys.ts';

// All that the core may know of a provider's objects, under the old contract and the new.

export type Contract = 'v1beta1' | 'v1beta2';

/** The version at which to read a provider's kind, and the contract that it follows there. */
export interface ContractKind extends Kind {
  contract: Contract;
}

/** A provider's object, with the contract by which to read it. */
export interface External {
  object: KubeObject;
  contract: Contract;
}

export type GroupKind = Pick<Reference, 'apiGroup' | 'kind'>;

/** The name that the contract prescribes for a kind's CRD. */
export function definitionName({ apiGroup, kind }: GroupKind): string {
  const plural = kind
    .toLowerCase()
    .replace(/(?<=[^aeiou])y$/, 'ie')
    .replace(/(s|x|ch|sh)$/, '$1e');
  return `${plural}s.${apiGroup}`;
}

export function contractLabel(contract: Contract): string {
  return `${CORE_GROUP}/${contract}`;
}

/** From the labels of the kind's CRD. Undefined if it follows neither contract. */
export function contractKind(
  { apiGroup, kind }: GroupKind,
  labels: Record<string, string> = {},
  preferred: Contract[] = ['v1beta2', 'v1beta1'],
): ContractKind | undefined {
  const contract = preferred.find((each) => labels[contractLabel(each)]);
  const [version] = (contract ? (labels[contractLabel(contract)] ?? '') : '')
    .split('_')
    .toSorted((left, right) => rankOf(right) - rankOf(left));
  return contract && { apiVersion: `${apiGroup}/${version}`, kind, contract };
}

export function referenceTo({ apiVersion, kind, metadata }: KubeObject): Reference {
  return { apiGroup: groupOf(apiVersion), kind, name: metadata.name };
}

/** Of a cluster's, a machine's or a pool's infrastructure. */
export function isProvisioned(external: External | undefined): boolean {
  return flag(external, 'provisioned', 'ready');
}

export function isInitialized(controlPlane: External | undefined): boolean {
  return flag(controlPlane, 'controlPlaneInitialized', 'initialized');
}

/** Undefined until the bootstrap provider has made it. */
export function dataSecretNameOf(config: External | undefined): string | undefined {
  return flag(config, 'dataSecretCreated', 'ready')
    ? textAt(config?.object, 'status', 'dataSecretName')
    : undefined;
}

export function endpointOf(object: KubeObject | undefined): Required<Endpoint> | undefined {
  const [host, port] = ['host', 'port'].map((key) => valueAt(object, 'spec', 'controlPlaneEndpoint', key));
  return host && typeof host === 'string' && port && typeof port === 'number' ? { host, port } : undefined;
}

/** The old contract has a map where the new has a list. */
export function failureDomainsOf(infrastructure: KubeObject): FailureDomain[] | undefined {
  const domains = valueAt(infrastructure, 'status', 'failureDomains');
  const list = isRecord(domains)
    ? Object.entries(domains).map(([name, domain]) => ({ ...(domain as object), name }))
    : domains;
  if (!Array.isArray(list) || list.length === 0) return undefined;
  return (list as FailureDomain[])
    .map(({ name, controlPlane, attributes }) => ({ name, controlPlane, attributes }))
    .toSorted((left, right) => compareText(left.name, right.name));
}

export type ControlPlaneCounts = Record<
  'desiredReplicas' | 'replicas' | 'readyReplicas' | 'availableReplicas' | 'upToDateReplicas',
  number | undefined
>;

/** Undefined for a control plane that has no replicas, such as a cloud's. */
export function controlPlaneCounts({ object, contract }: External): ControlPlaneCounts | undefined {
  const desiredReplicas = numberAt(object, 'spec', 'replicas');
  if (desiredReplicas === undefined) return undefined;
  const counted = (field: string): number | undefined => numberAt(object, 'status', field);
  const isNew = contract === 'v1beta2';
  return {
    desiredReplicas,
    replicas: counted('replicas'),
    readyReplicas: counted('readyReplicas'),
    availableReplicas: counted(isNew ? 'availableReplicas' : 'readyReplicas'),
    upToDateReplicas: counted(isNew ? 'upToDateReplicas' : 'updatedReplicas'),
  };
}

/** The version that a control plane is moving to, while its oldest member runs an earlier one. */
export function upgradeTarget({ object }: External): string | undefined {
  const [wanted, running] = ['spec', 'status'].map(
    (part) => /\d+(\.\d+)*/.exec(textAt(object, part, 'version') ?? '')?.[0],
  );
  // A cloud may be asked for 1.34, or patch by itself, and so be ahead.
  return wanted && running && wanted.localeCompare(running, 'en', { numeric: true }) > 0
    ? `v${wanted}`
    : undefined;
}

export interface ForeignCondition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason?: string | undefined;
  message?: string | undefined;
  lastTransitionTime?: string | undefined;
}

/** A provider between the two contracts keeps its new conditions apart. */
export function conditionsOf(object: KubeObject | undefined): ForeignCondition[] {
  const lists = [valueAt(object, 'status', 'v1beta2', 'conditions'), valueAt(object, 'status', 'conditions')];
  return lists.flatMap((list) => (Array.isArray(list) ? (list as ForeignCondition[]) : []));
}

export function conditionOf(object: KubeObject | undefined, type: string): ForeignCondition | undefined {
  return conditionsOf(object).find((condition) => condition.type === type);
}

export function isTrue(object: KubeObject | undefined, type: string): boolean {
  return conditionOf(object, type)?.status === 'True';
}

export function hasAnnotation({ metadata }: KubeObject, key: string): boolean {
  return metadata.annotations?.[key] !== undefined;
}

export function isPaused(object: KubeObject, cluster: KubeObject | undefined): boolean {
  return hasAnnotation(object, ANNOTATIONS.paused) || valueAt(cluster, 'spec', 'paused') === true;
}

export function textAt(root: unknown, ...path: string[]): string | undefined {
  const value = valueAt(root, ...path);
  return (typeof value === 'string' && value) || undefined;
}

export function numberAt(root: unknown, ...path: string[]): number | undefined {
  const value = valueAt(root, ...path);
  return typeof value === 'number' ? value : undefined;
}

function flag(external: External | undefined, inNew: string, inOld: string): boolean {
  const path = external?.contract === 'v1beta2' ? ['initialization', inNew] : [inOld];
  return valueAt(external?.object, 'status', ...path) === true;
}

/** Kubernetes' order: stable before beta before alpha, and within each the higher number first. */
function rankOf(version: string): number {
  const [, major, stage = '', minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
  return major ? (['alpha', 'beta', ''].indexOf(stage) + 1) * 1e6 + Number(major) * 1e3 + Number(minor) : 0;
}
