import type { Policy } from '../../api/policy/propagation-policy.ts';
import type { ResourceSelector } from '../../api/policy/shared.ts';
import { countOf, listOf } from '../../delivery/wording.ts';
import { closenessOf } from '../../dispatch/match.ts';
import { isNearMiss, labelMismatches } from '../../dispatch/mismatch.ts';
import type { Plan } from '../../dispatch/plan.ts';
import type { Situation } from '../../dispatch/situation.ts';
import { isTemplate } from '../../dispatch/templates.ts';
import { describeObject, keyOf, type KubeObject } from '../../kube/object.ts';
import type { Passed, Stop } from './answer.ts';

const MOST_NEAR_MISSES = 5;

const passed = (detail: string): Passed => ({ step: 'match', detail });

/** Which policy has a template and which others would, or why none does. `all` are the policies of every namespace. */
export function explainMatch(
  plan: Plan,
  { versions, requirements, works }: Situation,
  all: Policy[],
): Passed[] | Stop {
  const { template, policy, everywhere } = plan;
  if (!isTemplate(template)) {
    const cause =
      'It is one of the objects that Kubernetes, Helm or Fleetkeel keep for themselves, or is in such a namespace, and is never dispatched';
    return {
      step: 'match',
      reason: 'NeverDispatched',
      cause,
      fix: 'Use another name or namespace, or deliver it in a Work',
    };
  }
  const closeness = (other: Policy): number =>
    Math.max(...versions.map((version) => closenessOf(other, version)));
  const misses = nearMisses(
    template,
    all.filter((other) => closeness(other) === 0),
  );
  if (everywhere) return [passed('A Namespace goes to every member, with no policy')];
  if (policy) {
    const rivals = all.filter(
      (other) => closeness(other) > 0 && keyOf(other.metadata) !== keyOf(policy.metadata),
    );
    return [
      passed(`${describeObject(policy)} selects it`),
      ...rivals.map((rival) =>
        passed(`${describeObject(rival)} does too, but ${whyItLoses(rival, policy, closeness)}`),
      ),
      ...misses.filter(({ isSlip }) => isSlip).map(({ text }) => passed(text)),
    ];
  }
  if (requirements.length > 0) {
    const parents = new Set(requirements.flatMap(({ parent }) => parent?.name ?? []));
    return [
      passed(parents.size > 0 ? `It is brought along by ${listOf([...parents])}` : 'It stays for its data'),
    ];
  }
  const [nearest, ...others] = misses;
  const none =
    works.length > 0
      ? `No policy selects it any more, so edits do not reach its ${countOf(works.length, 'copy', 'copies')}`
      : 'No policy selects it';
  return {
    step: 'match',
    reason: 'NoPolicy',
    cause: nearest ? `${none}. ${nearest.text}` : none,
    fix:
      nearest?.fix ??
      `Add a ${template.metadata.namespace ? '' : 'Cluster'}PropagationPolicy whose resourceSelectors name ${template.kind} in ${template.apiVersion}`,
    details: others.map(({ text }) => text),
  };
}

function whyItLoses(rival: Policy, winner: Policy, closeness: (policy: Policy) => number): string {
  const scope = Number(Boolean(winner.metadata.namespace)) - Number(Boolean(rival.metadata.namespace));
  const priority = winner.spec.priority - rival.spec.priority;
  if (scope > 0) return 'a PropagationPolicy beats a cluster one';
  if (scope === 0 && priority > 0) {
    return `its priority, ${rival.spec.priority}, is below ${winner.spec.priority}`;
  }
  if (scope < 0 || priority < 0) return 'it came later, and takes over only with preemption: Always';
  if (closeness(winner) > closeness(rival)) {
    return 'less closely; a name beats labels, and labels beat a kind';
  }
  return 'at the same priority, the policy that had it first keeps it';
}

interface NearMiss {
  text: string;
  fix: string;
  /** It looks like a typing mistake, and not like a policy for something else. */
  isSlip: boolean;
}

/** The policies with a selector that fails in just one respect, likely mistakes first. */
function nearMisses(template: KubeObject, policies: Policy[]): NearMiss[] {
  return policies
    .flatMap((policy) =>
      policy.spec.resourceSelectors.flatMap((selector) => {
        const [fault, another] = faultsOf(selector, policy, template);
        return fault && !another
          ? { ...fault, text: `${describeObject(policy)} nearly does: ${fault.text}` }
          : [];
      }),
    )
    .toSorted((left, right) => Number(right.isSlip) - Number(left.isSlip))
    .slice(0, MOST_NEAR_MISSES);
}

const inPolicy = (field: string, found: string, wanted: string, isSlip: boolean): NearMiss[] =>
  found === wanted
    ? []
    : [
        {
          text: `it selects the ${field} ${found}, and this is ${wanted}`,
          fix: `Write ${field}: ${wanted} in its resourceSelectors`,
          isSlip,
        },
      ];

/** None for a selector that is plainly about something else. */
function faultsOf(
  selector: ResourceSelector,
  policy: Policy,
  { apiVersion, kind, metadata }: KubeObject,
): NearMiss[] {
  if (selector.kind !== kind && !isNearMiss(selector.kind, kind)) return [];
  const faults = [
    ...inPolicy('kind', selector.kind, kind, true),
    ...inPolicy('apiVersion', selector.apiVersion, apiVersion, true),
  ];

  const scope = policy.metadata.namespace ?? (selector.namespace || undefined);
  if (scope !== undefined && scope !== metadata.namespace) {
    const fix = metadata.namespace
      ? `Put the policy and the object in one namespace, or use a ClusterPropagationPolicy`
      : 'Use a ClusterPropagationPolicy';
    const own = metadata.namespace ? `this is in ${metadata.namespace}` : 'this is in none';
    // Every other team's policy for the same kind is not a near miss.
    if (
      !selector.name &&
      metadata.namespace &&
      scope !== 'default' &&
      !isNearMiss(scope, metadata.namespace)
    ) {
      return [];
    }
    faults.push({ text: `it selects only in the namespace ${scope}, and ${own}`, fix, isSlip: false });
  }
  if (selector.name) {
    return [
      ...faults,
      ...inPolicy('name', selector.name, metadata.name, isNearMiss(selector.name, metadata.name)),
    ];
  }
  const labels = labelMismatches(selector.labelSelector ?? {}, metadata.labels);
  if (labels.length === 0) return faults;
  const [wanted, found] = [
    labels.map((label) => label.wanted).join(' and '),
    labels.map((label) => label.found).join(' and '),
  ];
  const isSlip = labels.every((label) => label.isSlip);
  return [
    ...faults,
    {
      text: `it selects ${wanted}, and this has ${found}`,
      fix: `Give the object ${wanted}, or change that labelSelector`,
      isSlip,
    },
  ];
}
