import { POLICY_GROUP } from '../api/admission/keys.ts';
import type { AnyPolicy } from '../api/admission/policies.ts';
import { groupOf, versionOf, type KubeObject } from '../kube/object.ts';
import type { ApiResource } from '../kube/discovery.ts';
import { matchesLabels, type LabelSelector } from '../kube/selectors.ts';

// Which requests a policy sees. Webhooks, the audit and `policy test` all go by this.

export const NAMESPACE_NAME = 'kubernetes.io/metadata.name';

type Rule = AnyPolicy['spec']['rules'][number];
export type Resource = Omit<ApiResource, 'verbs'>;

export interface Reach {
  rules: Rule[];
  namespaceSelector: LabelSelector;
  objectSelector: LabelSelector;
}

/** `exempt` are the namespaces that a cluster's policy leaves alone unless it asks not to. */
export function reachOf({ metadata: { namespace }, spec }: AnyPolicy, exempt: string[]): Reach {
  const { rules, objectSelector = {}, namespaceSelector = {} } = spec;
  if (namespace) {
    return {
      rules: rules.map((rule) => ({ ...rule, scope: 'Namespaced' })),
      namespaceSelector: { matchLabels: { [NAMESPACE_NAME]: namespace } },
      objectSelector,
    };
  }
  const exemption = spec.allowInsideAdmissionControllerNamespace
    ? []
    : [{ key: NAMESPACE_NAME, operator: 'NotIn', values: exempt }];
  const matchExpressions = [...exemption, ...(namespaceSelector.matchExpressions ?? [])];
  return { rules, objectSelector, namespaceSelector: { ...namespaceSelector, matchExpressions } };
}

const has = (list: string[] | undefined, value: string): boolean =>
  list?.some((item) => item === '*' || item === value) ?? false;

/**
 * A `*` for groups does not cover policies and their servers, unless a rule names their group too. A policy that
 * denied everything would otherwise deny its own undoing.
 */
export function sparesPolicies(rules: Rule[]): boolean {
  const groups = new Set(rules.flatMap(({ apiGroups = [] }) => apiGroups));
  return groups.has('*') && !groups.has(POLICY_GROUP);
}

export const isWild = (resource: string): boolean => resource.startsWith('*');

/** For judging what exists already, where a wildcard for resources would mean reading all that a cluster holds. */
export function withoutWildcards(reach: Reach): Reach {
  const rules = reach.rules.map((rule) => ({
    ...rule,
    resources: rule.resources.filter((resource) => !isWild(resource)),
  }));
  return { ...reach, rules };
}

export function covers({ rules }: Reach, resource: Resource, operation: string): boolean {
  if (groupOf(resource.apiVersion) === POLICY_GROUP && sparesPolicies(rules)) return false;
  return rules.some((rule) => ruleMatches(rule, resource, operation));
}

function ruleMatches(rule: Rule, { apiVersion, plural, namespaced }: Resource, operation: string): boolean {
  const namesIt = (entry: string): boolean => {
    const [resource = '', sub = ''] = entry.split('/');
    return has([resource], plural) && has([sub], '');
  };
  return (
    has(rule.operations, operation) &&
    has(rule.apiGroups, groupOf(apiVersion)) &&
    has(rule.apiVersions, versionOf(apiVersion)) &&
    has([rule.scope ?? '*'], namespaced ? 'Namespaced' : 'Cluster') &&
    rule.resources.some(namesIt)
  );
}

/** `labelsOf` gives a namespace's. As in Kubernetes, the namespace selector passes what is in no namespace. */
export function selects(
  reach: Reach,
  object: KubeObject,
  labelsOf: (namespace: string) => Record<string, string> | undefined,
): boolean {
  const { name, namespace, labels } = object.metadata;
  const isNamespace = object.apiVersion === 'v1' && object.kind === 'Namespace';
  const around = isNamespace
    ? { ...labels, [NAMESPACE_NAME]: name }
    : namespace && { ...labelsOf(namespace), [NAMESPACE_NAME]: namespace };
  return (
    matchesLabels(reach.objectSelector, labels) && (!around || matchesLabels(reach.namespaceSelector, around))
  );
}

/** The request that would create an object. */
export function creationOf(
  object: KubeObject,
  { apiVersion, kind, plural }: Resource,
  username: string,
): Record<string, unknown> {
  const version = { group: groupOf(apiVersion), version: versionOf(apiVersion) };
  const { uid = '00000000-0000-0000-0000-000000000000', name, namespace } = object.metadata;
  return {
    uid,
    kind: { ...version, kind },
    requestKind: { ...version, kind },
    resource: { ...version, resource: plural },
    requestResource: { ...version, resource: plural },
    name,
    namespace,
    operation: 'CREATE',
    userInfo: { username, groups: ['system:authenticated'] },
    object,
    oldObject: null,
    dryRun: true,
  };
}

export function reviewOf(request: unknown): object {
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
}

/** An entry that admits exactly the requests which meet a policy's match conditions. Undefined if it has none. */
export function conditionsEntry({ spec }: AnyPolicy): object | undefined {
  // Like the conditions, `&&` is false if any part is, whatever errors the others have.
  const expression = spec.matchConditions?.map((condition) => `(${condition.expression}\n)`).join(' && ');
  return expression
    ? { module: 'ghcr.io/kubewarden/policies/cel-policy', settings: { validations: [{ expression }] } }
    : undefined;
}
